include(${PROJECT_SOURCE_DIR}/cmake/Grpc.cmake)

set(generated ${PROJECT_BINARY_DIR}/generated)
set(protos tensorops/v1/operations.proto tensorops/v1/service.proto tensorops/v1/tensor.proto)
list(TRANSFORM protos REPLACE "(.*)\\.proto" "${generated}/\\1.pb.h" OUTPUT_VARIABLE headers)
list(TRANSFORM protos REPLACE "(.*)\\.proto" "${generated}/\\1.pb.cc" OUTPUT_VARIABLE sources)
set(stubs ${generated}/tensorops/v1/service.grpc.pb.cc ${generated}/tensorops/v1/service.grpc.pb.h)

# Compiled-in descriptors lose their comments, which the CLI and the Python package show as help.
set(TENSOROPS_DESCRIPTOR_SET ${generated}/descriptors.pb CACHE INTERNAL "")

file(MAKE_DIRECTORY ${generated})
add_custom_command(
  OUTPUT ${headers} ${sources} ${stubs} ${TENSOROPS_DESCRIPTOR_SET}
  COMMAND protobuf::protoc -I. --cpp_out=${generated} --grpc_out=${generated}
          --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>
          --descriptor_set_out=${TENSOROPS_DESCRIPTOR_SET} --include_source_info ${protos}
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  DEPENDS ${protos}
  VERBATIM)

add_custom_target(tensorops_protoc DEPENDS ${headers} ${TENSOROPS_DESCRIPTOR_SET})

tensorops_library(proto *.cc)
add_dependencies(tensorops_proto tensorops_protoc)
target_sources(tensorops_proto PRIVATE ${sources} ${headers})
target_include_directories(tensorops_proto SYSTEM PUBLIC $<BUILD_INTERFACE:${generated}>)
target_link_libraries(tensorops_proto PUBLIC tensorops::core protobuf::libprotobuf gRPC::grpc++
                      PRIVATE absl::flat_hash_set)

# gRPC's generated service class, for whoever wants it. The client calls methods by name.
add_library(tensorops_stubs STATIC EXCLUDE_FROM_ALL ${stubs})
add_library(tensorops::stubs ALIAS tensorops_stubs)
target_link_libraries(tensorops_stubs PUBLIC tensorops::proto)
add_dependencies(tensorops_stubs tensorops_protoc)

set_source_files_properties(${sources} ${stubs} PROPERTIES COMPILE_OPTIONS -w)
