find_package(TBB CONFIG REQUIRED)
find_package(hwy CONFIG REQUIRED)
find_package(Eigen3 CONFIG REQUIRED)

tensorops_library(core tensor/*.cc kernels/*.cc kernels/vector/*.cc ops/*.cc program/*.cc)
target_link_libraries(
  tensorops_core
  PUBLIC absl::function_ref absl::inlined_vector absl::span absl::status absl::statusor
         absl::strings absl::synchronization absl::time
  PRIVATE absl::cord absl::flat_hash_map TBB::tbb hwy::hwy $<BUILD_INTERFACE:Eigen3::Eigen>)

# GCC sees unset bytes in the spare room of every absl::InlinedVector that is moved.
target_compile_options(tensorops_core PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)

# The compiler vectorises these files' loops once for each Highway target.
if(NOT TENSOROPS_SANITIZE)
  file(GLOB vector_sources kernels/vector/*.cc)
  set_source_files_properties(${vector_sources} PROPERTIES COMPILE_OPTIONS
                              "$<$<NOT:$<CONFIG:Debug>>:-O3>;-fno-math-errno;-fno-trapping-math")
endif()
