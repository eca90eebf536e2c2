tensorops_library(files *.cc)
target_link_libraries(tensorops_files PUBLIC tensorops::client PRIVATE absl::cleanup absl::str_format)
