include(${PROJECT_SOURCE_DIR}/cmake/Grpc.cmake)

set(generated ${PROJECT_BINARY_DIR}/generated)
set(protos tensorops/v1/operations.proto tensorops/v1/service.proto tensorops/v1/tensor.proto)
list(TRANSFORM protos REPLACE "(.*)\\.proto" "${generated}/\\1.pb.h" OUTPUT_VARIABLE headers)
list(TRANSFORM protos REPLACE "(.*)\\.proto" "${generated}/\\1.pb.cc" OUTPUT_VARIABLE sources)

# Compiled-in descriptors lose their comments, which the CLI and the Python package show as help.
set(TENSOROPS_DESCRIPTOR_SET ${generated}/descriptors.pb CACHE INTERNAL "")

file(MAKE_DIRECTORY ${generated})
add_custom_command(
  OUTPUT ${headers} ${sources} ${TENSOROPS_DESCRIPTOR_SET}
  COMMAND protobuf::protoc -I. --cpp_out=${generated}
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

set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS -w)
