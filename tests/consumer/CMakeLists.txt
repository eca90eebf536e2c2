# A user's project. It fetches tensorops from TENSOROPS_GIT_URL if that is set, and otherwise finds
# an installed one.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES C CXX)

if(TENSOROPS_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(tensorops GIT_REPOSITORY ${TENSOROPS_GIT_URL} GIT_TAG ${TENSOROPS_GIT_TAG})
  FetchContent_MakeAvailable(tensorops)
else()
  find_package(tensorops 0.1 REQUIRED)
endif()

add_executable(consumer main.cc)
target_link_libraries(consumer PRIVATE tensorops::client tensorops::core)
