#pragma once

// Declared here and defined by cpu/ and gpu/, so that hf/ includes neither.

#include <memory>
#include <string>
#include <vector>

#include "hf/api/backend_handle.hpp"
#include "hf/api/error.hpp"
#include "hf/core/backend/backend.hpp"

namespace hf {

class GpuLink;
class Communicator;

enum class Fusion { on, off };

std::shared_ptr<Backend> make_cpu_backend(int threads, Fusion fusion = Fusion::on, Math math = Math::exact);

/// The machine has no GPU, or the build no code for one. That is usual, while a GPU that fails is not.
class NoGpu : public DeviceError {
 public:
  using DeviceError::DeviceError;
};

/// Throws NoGpu, or another DeviceError if that GPU cannot be used.
std::shared_ptr<Backend> make_gpu_backend(const BackendOptions& options);

struct GpuSurvey {
  std::string toolkit;                    ///< What this build has of CUDA.
  std::vector<std::string> descriptions;  ///< One for each GPU.
  std::string why_none;
};

GpuSurvey survey_gpus();

/// Every rank calls this. Null on all of them, with the reason, if their GPUs cannot be linked.
std::unique_ptr<GpuLink> link_gpus(Communicator& communicator, const BackendInfo& own, std::string& why_none);

}  // namespace hf
