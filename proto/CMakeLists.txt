include(${PROJECT_SOURCE_DIR}/cmake/Grpc.cmake)

set(generated ${TENSOROPS_GENERATED_DIR})
set(protos tensorops/v1/operations.proto tensorops/v1/service.proto tensorops/v1/tensor.proto)
list(TRANSFORM protos REPLACE "(.*)\\.proto" "${generated}/\\1.pb.h" OUTPUT_VARIABLE headers)
list(TRANSFORM protos REPLACE "(.*)\\.proto" "${generated}/\\1.pb.cc" OUTPUT_VARIABLE sources)
# Compiled-in descriptors lose their comments, which the CLI and the Python package show as help.
set(descriptors ${generated}/descriptors)

add_custom_command(
  OUTPUT ${headers} ${sources} ${descriptors}.inc
  BYPRODUCTS ${descriptors}.pb
  COMMAND protobuf::protoc -I. --cpp_out=${generated} ${protos}
  COMMAND protobuf::protoc -I. --descriptor_set_out=${descriptors}.pb --include_source_info
          tensorops/v1/operations.proto
  COMMAND ${CMAKE_COMMAND} -E bin2c ${descriptors}.pb ${descriptors}.inc
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  DEPENDS ${protos}
  CODEGEN DEPENDS_EXPLICIT_ONLY VERBATIM)

tensorops_library(proto schema transport wire)
target_sources(tensorops_proto PRIVATE ${sources} ${descriptors}.inc
               PUBLIC FILE_SET generated TYPE HEADERS BASE_DIRS ${generated} FILES ${headers})
target_include_directories(tensorops_proto SYSTEM PUBLIC $<BUILD_INTERFACE:${generated}>)
find_path(JSON_INCLUDE_DIR nlohmann/json.hpp REQUIRED)
target_include_directories(tensorops_proto SYSTEM PRIVATE ${JSON_INCLUDE_DIR})
target_link_libraries(tensorops_proto PUBLIC tensorops::core protobuf::libprotobuf gRPC::grpc++
                      PRIVATE absl::flat_hash_set)
set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS -w)
