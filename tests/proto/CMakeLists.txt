tensorops_add_test(proto_test SOURCES codec_test.cc LIBS tensorops::proto)
