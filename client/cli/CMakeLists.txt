find_package(CLI11 CONFIG REQUIRED)

add_executable(tensorops-cli)
tensorops_unit(tensorops-cli commands *.cc)
tensorops_unit(tensorops-cli backup backup/*.cc)
tensorops_unit(tensorops-cli bench bench/*.cc)
set_target_properties(tensorops-cli PROPERTIES OUTPUT_NAME tensorops)
target_include_directories(tensorops-cli SYSTEM PRIVATE ${JSON_INCLUDE_DIR})
target_link_libraries(tensorops-cli PRIVATE tensorops::files absl::cleanup absl::random_random
                                            absl::str_format CLI11::CLI11)
# Reading flags takes no time, and optimising CLI11 takes a lot.
set_source_files_properties(main.cc PROPERTIES COMPILE_OPTIONS -O0
                            COMPILE_DEFINITIONS TENSOROPS_VERSION="${PROJECT_VERSION}")
# The load test checks every value of every answer, which takes vector code to keep up.
set_source_files_properties(bench/table_workload.cc PROPERTIES COMPILE_OPTIONS -O3)
