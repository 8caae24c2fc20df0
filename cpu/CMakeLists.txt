set(sources
  activation.cpp backend.cpp cells.cpp cg.cpp cholesky.cpp elementwise.cpp host_algebra.cpp jacobian.cpp loss.cpp
  matmul.cpp mlp_forward.cpp mlp_linear.cpp panel_copy.cpp panel_product.cpp reduce.cpp scan.cpp softmax.cpp
  threads.cpp)
target_sources(hfopt PRIVATE ${sources})

# Neither flag changes a result. They let the compiler vectorise math functions and selects.
set(options -fno-math-errno -fno-trapping-math)
# GCC 12 warns about the deliberately undefined vectors in its own AVX-512 headers.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  list(APPEND options -Wno-maybe-uninitialized)
endif()
# The backend splits products among its own threads.
set(definitions EIGEN_DONT_PARALLELIZE)

# glibc has had a vector tanh on x86-64 since 2.35.
include(CheckLibraryExists)
check_library_exists(mvec _ZGVbN2v_tanh "" HFOPT_HAS_LIBMVEC)
if(HFOPT_HAS_LIBMVEC)
  list(APPEND definitions HFOPT_HAS_LIBMVEC)
  target_link_libraries(hfopt PRIVATE mvec)
endif()

set_source_files_properties(${sources} TARGET_DIRECTORY hfopt PROPERTIES
  COMPILE_OPTIONS "${options}" COMPILE_DEFINITIONS "${definitions}")
