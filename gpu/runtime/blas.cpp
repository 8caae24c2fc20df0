#include "gpu/runtime/blas.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include "hf/api/error.hpp"

namespace hf::gpu {
namespace {

/// What cuBLAS's manual recommends for Hopper.
constexpr std::size_t workspace_bytes = std::size_t{32} << 20;

}  // namespace

// The toolkit's folder is often outside the loader's path.
void* BlasLibrary::open() {
  const std::string name = fmt::format("libcublas.so.{}", CUBLAS_VER_MAJOR);
  for (const std::string& path : {name, HFOPT_CUDA_LIBRARY_DIR "/" + name}) {
    if (void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) return library;
  }
  throw DeviceError(
      fmt::format("{} was not found; install cuBLAS of CUDA {}, or add its folder to LD_LIBRARY_PATH", name,
                  CUBLAS_VER_MAJOR));
}

void* BlasLibrary::address_of(const char* name) const {
  void* function = dlsym(handle_, name);
  if (function == nullptr) throw DeviceError(fmt::format("this cuBLAS has no {}", name));
  return function;
}

const BlasLibrary& BlasLibrary::get() {
  static const BlasLibrary library;
  return library;
}

void BlasLibrary::check(cublasStatus_t status, std::string_view doing) const {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  discard(cudaPeekAtLastError());
  throw DeviceError(fmt::format("{} failed: {}", doing, status_text(status)));
}

Blas::Blas() : workspace_(allocate(2 * workspace_bytes)) {
  library_.check(library_.create(&handle_), "cublasCreate");
}

Blas::~Blas() {
  if (library_.destroy(handle_) != CUBLAS_STATUS_SUCCESS) discard(cudaPeekAtLastError());
}

cublasHandle_t Blas::on(cudaStream_t stream, bool is_side_stream) {
  if (stream_ != stream) {
    // Setting the stream resets the workspace, so the order matters.
    library_.check(library_.set_stream(handle_, stream), "cublasSetStream");
    void* workspace = static_cast<std::byte*>(workspace_.get()) + (is_side_stream ? workspace_bytes : 0);
    library_.check(library_.set_workspace(handle_, workspace, workspace_bytes), "cublasSetWorkspace");
    stream_ = stream;
  }
  return handle_;
}

}  // namespace hf::gpu
