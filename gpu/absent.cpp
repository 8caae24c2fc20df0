// Takes the place of the rest of this folder in a build without CUDA.

#include "hf/api/error.hpp"
#include "hf/core/backend/factories.hpp"
#include "hf/core/ranks/transport.hpp"

namespace hf {

GpuSurvey survey_gpus() {
  return {"no CUDA", {}, "this build has no GPU support, as it was made without CUDA"};
}

std::shared_ptr<Backend> make_gpu_backend(const BackendOptions& /*options*/) {
  throw NoGpu(survey_gpus().why_none);
}

std::unique_ptr<GpuLink> link_gpus(Communicator& /*communicator*/, const BackendInfo& /*own*/,
                                   std::string& why_none) {
  why_none = survey_gpus().why_none;
  return nullptr;
}

}  // namespace hf
