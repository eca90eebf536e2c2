# Debian ships no package configuration for xxHash.
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_library(XXHASH_LIBRARY xxhash REQUIRED)

tensorops_library(files .)
target_include_directories(tensorops_files SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_libraries(tensorops_files PUBLIC tensorops::client
                      PRIVATE absl::cleanup absl::random_random ${XXHASH_LIBRARY})
