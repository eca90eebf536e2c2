# GCC takes the unused room in a copied absl::InlinedVector for a read of uninitialised memory.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)

set(embedded ${CMAKE_CURRENT_BINARY_DIR}/descriptors.inc)
add_custom_command(
  OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} -DINPUT=${TENSOROPS_DESCRIPTOR_SET} -DOUTPUT=${embedded} -P
          ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
  DEPENDS tensorops_protoc ${TENSOROPS_DESCRIPTOR_SET} embed.cmake
  VERBATIM)

tensorops_library(client cpp/*.cc shards/*.cc)
target_sources(tensorops_client PRIVATE ${embedded})
target_include_directories(tensorops_client PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(tensorops_client PUBLIC tensorops::proto PRIVATE absl::flat_hash_map absl::random_random)

if(TENSOROPS_BUILD_PROGRAMS)
  add_subdirectory(files)
  add_subdirectory(cli)
endif()
if(TENSOROPS_BUILD_PYTHON OR TENSOROPS_BUILD_TESTS)
  add_subdirectory(python)
endif()
