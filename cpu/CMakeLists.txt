# A target of its own, since sources with flags of their own are left out of the batches of a unity build.
add_library(hfopt_cpu OBJECT
  backend.cpp kernels/activation.cpp kernels/cg.cpp kernels/cholesky.cpp kernels/elementwise.cpp
  kernels/host_algebra.cpp kernels/jacobian.cpp kernels/jets.cpp
  kernels/loss.cpp kernels/matmul.cpp kernels/panel_bf16.cpp
  kernels/panel_copy.cpp kernels/panel_product.cpp kernels/reduce.cpp kernels/softmax.cpp mlp/mlp_forward.cpp
  mlp/mlp_linear.cpp scan/cells.cpp scan/scan.cpp threads.cpp)
target_sources(hfopt PRIVATE $<TARGET_OBJECTS:hfopt_cpu>)
target_compile_features(hfopt_cpu PRIVATE cxx_std_20)
target_link_libraries(hfopt_cpu PRIVATE Eigen3::Eigen fmt::fmt)
hfopt_set_flags(hfopt_cpu)

# These let the compiler vectorise the loops that are marked, math functions and selects. No OpenMP runtime is needed.
target_compile_options(hfopt_cpu PRIVATE -fopenmp-simd -fno-math-errno -fno-trapping-math ${hfopt_eigen_options})
# The sanitizers' build optimises little, but Eigen crawls unless it is inlined.
if(HFOPT_SANITIZE)
  target_compile_options(hfopt_cpu PRIVATE -O1)
endif()
# The backend splits products among its own threads. Its Eigen has another name, since the linker would mix it with
# that of a program built for another instruction set, which aligns memory differently.
target_compile_definitions(hfopt_cpu PRIVATE EIGEN_DONT_PARALLELIZE Eigen=HfoptEigen)

# glibc has had a vector tanh on x86-64 since 2.35.
include(CheckLibraryExists)
check_library_exists(mvec _ZGVbN2v_tanh "" HFOPT_HAS_LIBMVEC)
if(HFOPT_HAS_LIBMVEC)
  target_compile_definitions(hfopt_cpu PRIVATE HFOPT_HAS_LIBMVEC)
  target_link_libraries(hfopt PRIVATE mvec)
endif()

# This one must run on any processor.
if(HFOPT_MARCH MATCHES "^x86-64-v([34])$")
  set_source_files_properties(processor_check.cpp TARGET_DIRECTORY hfopt PROPERTIES
    COMPILE_OPTIONS -march=x86-64 COMPILE_DEFINITIONS HFOPT_X86_LEVEL=${CMAKE_MATCH_1})
endif()
target_sources(hfopt PRIVATE processor_check.cpp)
