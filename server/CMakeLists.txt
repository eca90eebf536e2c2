find_package(CLI11 CONFIG REQUIRED)
find_package(prometheus-cpp CONFIG REQUIRED)
find_package(spdlog CONFIG REQUIRED)
find_package(SQLite3 3.35 REQUIRED)
find_package(gRPC CONFIG REQUIRED)
# Used as a header only; Debian ships no package configuration for it.
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

# The store sees neither gRPC nor protobuf.
tensorops_library(store base backend disk format1 store)
target_include_directories(tensorops_store SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_libraries(tensorops_store PUBLIC tensorops::core absl::btree absl::flat_hash_map
                      absl::flat_hash_set PRIVATE absl::cleanup spdlog::spdlog SQLite3::SQLite3)

set(protos health.proto reflection.proto)
list(TRANSFORM protos REPLACE "(.*)\\.proto" "\\1.pb.cc" OUTPUT_VARIABLE generated_sources)
list(TRANSFORM protos PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/rpc/protos/)
add_custom_command(
  OUTPUT ${generated_sources} health.pb.h reflection.pb.h
  COMMAND protobuf::protoc -I${CMAKE_CURRENT_SOURCE_DIR}/rpc/protos --cpp_out=. ${protos}
  DEPENDS ${protos}
  CODEGEN DEPENDS_EXPLICIT_ONLY VERBATIM)
set_source_files_properties(${generated_sources} PROPERTIES COMPILE_OPTIONS -w)

tensorops_library(rpc rpc)
target_sources(tensorops_rpc PRIVATE ${generated_sources})
target_include_directories(tensorops_rpc SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(tensorops_rpc PUBLIC TENSOROPS_VERSION="${PROJECT_VERSION}")
target_link_libraries(tensorops_rpc PUBLIC tensorops::proto tensorops::store)

tensorops_library(gateway gateway)
target_link_libraries(tensorops_gateway PUBLIC tensorops::client tensorops::store)

add_executable(tensorops-server)
tensorops_unit(tensorops-server program *.cc)
target_link_libraries(tensorops-server PRIVATE tensorops::gateway tensorops::rpc CLI11::CLI11 prometheus-cpp::pull)
if(TARGET absl::log_initialize)
  target_compile_definitions(tensorops-server PRIVATE TENSOROPS_HAS_ABSL_LOG)
  target_link_libraries(tensorops-server PRIVATE absl::log_globals absl::log_initialize
                                                 absl::log_sink_registry)
endif()
# Flags are parsed once, and CLI11 takes long to optimise.
set_source_files_properties(flags.cc PROPERTIES COMPILE_OPTIONS -O0)
# At -Og, GCC refuses the inlining that xxHash insists on.
set_source_files_properties(base/hash.cc PROPERTIES COMPILE_DEFINITIONS
                            $<$<CONFIG:Debug>:XXH_NO_INLINE_HINTS=1>)
