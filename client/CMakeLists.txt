find_package(CLI11 CONFIG REQUIRED)

# GCC takes the unused room in a copied absl::InlinedVector for a read of uninitialised memory.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)

set(embedded ${CMAKE_CURRENT_BINARY_DIR}/descriptors.inc)
add_custom_command(
  OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} -DINPUT=${TENSOROPS_DESCRIPTOR_SET} -DOUTPUT=${embedded} -P
          ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
  DEPENDS tensorops_protoc ${TENSOROPS_DESCRIPTOR_SET} embed.cmake
  VERBATIM)

tensorops_library(client cpp/*.cc)
target_sources(tensorops_client PRIVATE ${embedded})
target_include_directories(tensorops_client PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(tensorops_client PUBLIC tensorops::proto PRIVATE absl::random_random)

tensorops_library(files files/*.cc)
target_link_libraries(tensorops_files PUBLIC tensorops::client PRIVATE absl::cleanup absl::str_format)

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cc cli/bench/*.cc)
add_executable(tensorops-cli ${cli_sources})
set_target_properties(tensorops-cli PROPERTIES OUTPUT_NAME tensorops)
target_link_libraries(tensorops-cli PRIVATE tensorops::files absl::cleanup absl::random_random
                                            absl::str_format CLI11::CLI11)
# Reading flags takes no time, and optimising CLI11 takes a lot.
set_source_files_properties(cli/main.cc PROPERTIES COMPILE_OPTIONS -O0
                            COMPILE_DEFINITIONS TENSOROPS_VERSION="${PROJECT_VERSION}")

if(TENSOROPS_BUILD_PYTHON OR TENSOROPS_BUILD_TESTS)
  add_subdirectory(python)
endif()
