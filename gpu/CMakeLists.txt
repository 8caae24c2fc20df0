if(NOT HFOPT_WITH_CUDA)
  target_sources(hfopt PRIVATE absent.cpp)
  return()
endif()

# A target of its own, so that nvcc sees none of the library's C++ flags and dependencies.
add_library(hfopt_kernels OBJECT
  activation.cu cells.cu cg.cu elementwise.cu jacobian.cu loss.cu matmul_tiled.cu reduce.cu scan_block.cu
  scan_grid.cu scan_tensor.cu softmax.cu)
target_include_directories(hfopt_kernels PRIVATE ${PROJECT_SOURCE_DIR})
hfopt_set_flags(hfopt_kernels)

target_sources(hfopt PRIVATE
  backend.cpp blas.cpp context.cpp graph_loop.cpp matmul.cpp scan.cpp status.cpp $<TARGET_OBJECTS:hfopt_kernels>)
target_link_libraries(hfopt PRIVATE CUDA::cudart_static CUDA::cublas)
