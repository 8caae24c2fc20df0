if(NOT HFOPT_WITH_CUDA)
  target_sources(hfopt PRIVATE absent.cpp)
  return()
endif()

# The same command under Make as under Ninja, so that a compiler cache serves both.
set(CMAKE_CUDA_USE_RESPONSE_FILE_FOR_INCLUDES OFF)

# A target of its own, so that nvcc sees none of the library's C++ flags and dependencies.
add_library(hfopt_kernels OBJECT
  kernels/activation.cu kernels/cg.cu kernels/cholesky.cu kernels/elementwise.cu kernels/jacobian.cu
  kernels/jet_residuals.cu kernels/jets.cu
  kernels/kronecker.cu kernels/loss.cu kernels/matmul_small.cu kernels/matmul_tiled.cu kernels/reduce.cu
  kernels/softmax.cu loop_condition.cu mlp/layer_product_tiled.cu mlp/mlp_block_forward.cu mlp/mlp_block_linear.cu
  mlp/repack.cu scan/cells.cu scan/scan_block.cu scan/scan_grid.cu scan/scan_tensor.cu)

# Code for sm_90a runs on no other GPU, and is launched on no other.
add_library(hfopt_hopper_kernels OBJECT mlp/layer_product_hopper.cu)
set_target_properties(hfopt_hopper_kernels PROPERTIES CUDA_ARCHITECTURES OFF)
target_compile_options(hfopt_hopper_kernels PRIVATE -gencode=arch=compute_90a,code=sm_90a)

foreach(kernels hfopt_kernels hfopt_hopper_kernels)
  target_include_directories(${kernels} PRIVATE ${PROJECT_SOURCE_DIR})
  hfopt_set_flags(${kernels})
  target_sources(hfopt PRIVATE $<TARGET_OBJECTS:${kernels}>)
endforeach()

target_sources(hfopt PRIVATE
  backend.cpp graph_loop.cpp kernels/matmul.cpp mlp/cg_loop.cpp mlp/mlp.cpp
  mlp/mlp_block_plan.cpp mlp/mlp_layered.cpp nccl.cpp runtime/blas.cpp runtime/context.cpp runtime/driver.cpp
  runtime/feeder.cpp runtime/limits.cpp runtime/status.cpp runtime/tensor_map.cpp scan/scan.cpp)
target_link_libraries(hfopt PRIVATE CUDA::cudart_static ${CMAKE_DL_LIBS})
set_source_files_properties(runtime/blas.cpp TARGET_DIRECTORY hfopt PROPERTIES
  COMPILE_DEFINITIONS HFOPT_CUDA_LIBRARY_DIR="${CUDAToolkit_LIBRARY_DIR}")
