find_package(TBB CONFIG REQUIRED)
find_package(hwy CONFIG REQUIRED)
find_package(Eigen3 CONFIG REQUIRED)

file(GLOB engines LIST_DIRECTORIES ON RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} engines/*)
list(FILTER engines EXCLUDE REGEX "\\.|vector")
# The vector loops take the longest to compile, so they start first.
tensorops_library(core engines/vector base tensor parallel engines ${engines} ops program)
target_link_libraries(
  tensorops_core
  PUBLIC absl::function_ref absl::inlined_vector absl::span absl::status absl::statusor
         absl::strings absl::synchronization absl::time
  PRIVATE absl::cord absl::flat_hash_map absl::flat_hash_set TBB::tbb hwy::hwy $<BUILD_INTERFACE:Eigen3::Eigen>)

# Debian's Abseil includes <ciso646>, whose #warning would show in every file that uses ours.
if(absl_VERSION VERSION_LESS 20240722)
  target_compile_options(tensorops_core PUBLIC -Wno-cpp)
endif()

include(${PROJECT_SOURCE_DIR}/cmake/WriteOperations.cmake)
set(operations ${TENSOROPS_GENERATED_DIR}/core/ops/operations.inc)
tensorops_write_operations(${PROJECT_SOURCE_DIR}/proto/tensorops/v1/operations.proto ${operations})
target_sources(tensorops_core PUBLIC FILE_SET generated TYPE HEADERS
                                     BASE_DIRS ${TENSOROPS_GENERATED_DIR} FILES ${operations})

# Highway includes each of these files again for every instruction set, so each is a unit of its own.
file(GLOB vector_sources CONFIGURE_DEPENDS engines/vector/*.cc)
set_source_files_properties(${vector_sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
if(NOT TENSOROPS_SANITIZE)
  set_source_files_properties(${vector_sources} PROPERTIES COMPILE_OPTIONS
                              "$<$<NOT:$<CONFIG:Debug>>:-O3>;-fno-math-errno;-fno-trapping-math")
endif()
# The thread sanitizer's build links a stand-in in place of this object.
set_source_files_properties(parallel/arena.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
