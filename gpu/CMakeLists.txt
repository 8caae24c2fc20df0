if(NOT HFOPT_WITH_CUDA)
  target_sources(hfopt PRIVATE absent.cpp)
  return()
endif()

# The same command under Make as under Ninja, so that a compiler cache serves both.
set(CMAKE_CUDA_USE_RESPONSE_FILE_FOR_INCLUDES OFF)

# A target of its own, so that nvcc sees none of the library's C++ flags and dependencies.
add_library(hfopt_kernels OBJECT
  activation.cu cells.cu cg.cu cholesky.cu elementwise.cu jacobian.cu layer_product_tiled.cu loop_condition.cu
  loss.cu matmul_tiled.cu mlp_block_forward.cu mlp_block_linear.cu reduce.cu repack.cu scan_block.cu scan_grid.cu
  scan_tensor.cu softmax.cu)

# Code for sm_90a runs on no other GPU, and is launched on no other.
add_library(hfopt_hopper_kernels OBJECT layer_product_hopper.cu)
set_target_properties(hfopt_hopper_kernels PROPERTIES CUDA_ARCHITECTURES OFF)
target_compile_options(hfopt_hopper_kernels PRIVATE -gencode=arch=compute_90a,code=sm_90a)

foreach(kernels hfopt_kernels hfopt_hopper_kernels)
  target_include_directories(${kernels} PRIVATE ${PROJECT_SOURCE_DIR})
  hfopt_set_flags(${kernels})
  target_sources(hfopt PRIVATE $<TARGET_OBJECTS:${kernels}>)
endforeach()

target_sources(hfopt PRIVATE
  backend.cpp blas.cpp cholesky.cpp context.cpp driver.cpp feeder.cpp graph_loop.cpp limits.cpp matmul.cpp mlp.cpp
  mlp_block_plan.cpp mlp_layered.cpp nccl.cpp scan.cpp status.cpp tensor_map.cpp)
target_link_libraries(hfopt PRIVATE CUDA::cudart_static CUDA::cublas CUDA::cusolver ${CMAKE_DL_LIBS})
