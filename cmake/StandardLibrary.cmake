# A program that GCC 16 built cannot start on an older libstdc++, such as Debian 12's. Where the
# compiler's libstdc++ is not the one beside the other libraries, the programs get a private copy,
# in the build folder and when installed. TENSOROPS_PRIVATE_LIBSTDCXX is then the path of that file.

block(PROPAGATE TENSOROPS_PRIVATE_LIBSTDCXX)
  separate_arguments(flags NATIVE_COMMAND "${CMAKE_CXX_FLAGS}")
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} ${flags} -print-file-name=libstdc++.so.6
                  OUTPUT_VARIABLE library OUTPUT_STRIP_TRAILING_WHITESPACE)
  set(TENSOROPS_PRIVATE_LIBSTDCXX "")
  # A compiler that has no such file prints the bare name.
  if(IS_ABSOLUTE "${library}")
    file(REAL_PATH ${library} library)
    file(REAL_PATH ${absl_DIR}/../.. other_libraries)
    cmake_path(IS_PREFIX other_libraries ${library} is_beside_them)
    if(NOT is_beside_them)
      set(TENSOROPS_PRIVATE_LIBSTDCXX ${library})
    endif()
  endif()
endblock()

set(TENSOROPS_PRIVATE_LIBDIR lib/tensorops)
if(TENSOROPS_PRIVATE_LIBSTDCXX)
  # The compiler's own folder could shadow other libraries of the system, so this one holds no more.
  set(folder ${PROJECT_BINARY_DIR}/${TENSOROPS_PRIVATE_LIBDIR})
  file(MAKE_DIRECTORY ${folder})
  file(CREATE_LINK ${TENSOROPS_PRIVATE_LIBSTDCXX} ${folder}/libstdc++.so.6 SYMBOLIC)
  list(APPEND CMAKE_BUILD_RPATH ${folder})
  # The system's libgcc_s is as old, and lacks the bfloat16 routines that std::format uses.
  # libgcc.a has all the arithmetic and no unwinder, so the process still shares one.
  string(APPEND CMAKE_CXX_STANDARD_LIBRARIES " -lgcc")
endif()
