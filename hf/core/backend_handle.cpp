#include "hf/api/backend_handle.hpp"

#include <cstdio>
#include <cstdlib>
#include <sstream>

#include "hf/core/backend/backend_access.hpp"
#include "hf/core/backend/factories.hpp"
#include "hf/core/base/host_threads.hpp"
#include "hf/core/base/machine.hpp"
#include "hf/core/base/require.hpp"
#include "hf/core/check/cross_check.hpp"

namespace hf {

struct BackendHandle::State {
  CrossCheck checked;
  std::function<void(std::string_view)> log;
  Allowance allowance;

  // The host also holds the user's data, and a GPU the libraries' workspaces.
  State(std::shared_ptr<Backend> backend, const BackendOptions& options)
      : checked(std::move(backend), make_cpu_backend(options.threads, Fusion::off)),
        log(options.log),
        allowance{options.memory_budget,
                  checked.info().memory * (checked.info().device == Device::gpu ? 0.85 : 0.5),
                  host_threads(options.threads)} {}

  ~State() {
    try {
      if (log && checked.is_clean_run()) log(checked.report());
    } catch (...) {  // NOLINT(bugprone-empty-catch): a destructor has no one to tell that the log failed
    }
  }
};

namespace {

/// HFOPT_CHECK is 0, 1, or the operations to check with commas between them.
void apply_check_variable(const BackendHandle& handle) {
  const char* variable = std::getenv("HFOPT_CHECK");
  const std::string value = variable == nullptr ? "" : variable;
  if (value.empty() || value == "0") return;
  std::vector<std::string> operations;
  std::istringstream list(value == "1" ? "" : value);
  for (std::string name; std::getline(list, name, ',');) operations.push_back(name);
  try {
    handle.set_cross_check(true, operations);
  } catch (const InputError& error) {
    reject("HFOPT_CHECK must be 0, 1 or a list of operations: {}", error.what());
  }
}

std::shared_ptr<Backend> open_device(const BackendOptions& options) {
  if (options.device == Device::gpu) return make_gpu_backend(options);
  if (options.device == Device::automatic) {
    try {
      return make_gpu_backend(options);
    } catch (const NoGpu& error) {
      if (options.log) options.log(fmt::format("using the CPU: {}", error.what()));
    } catch (const DeviceError& error) {
      if (options.log)
        options.log(fmt::format("warning: using the CPU, since the GPU fails: {}", error.what()));
    }
  }
  return make_cpu_backend(options.threads, Fusion::on, options.math);
}

}  // namespace

// fmt::print would throw if the stream has gone, and a notice is not worth a run.
void log_to_stderr(std::string_view message) {
  std::fputs(fmt::format("hfopt: {}\n", printable(message)).c_str(), stderr);
}

Backend& BackendAccess::backend(const BackendHandle& handle) { return handle.state_->checked; }
Allowance& BackendAccess::allowance(const BackendHandle& handle) { return handle.state_->allowance; }

BackendHandle BackendAccess::wrap(std::shared_ptr<Backend> backend, const BackendOptions& options) {
  BackendHandle handle(std::make_shared<BackendHandle::State>(std::move(backend), options));
  handle.set_cross_check(options.cross_check, options.checked_operations);
  if (!options.cross_check) apply_check_variable(handle);
  return handle;
}

void BackendAccess::log(const BackendHandle& handle, std::string_view message) {
  if (handle.state_->log) handle.state_->log(printable(message));
}

Device BackendHandle::device() const { return state_->checked.info().device; }
Math BackendHandle::math() const { return state_->checked.info().math; }
std::string BackendHandle::description() const { return state_->checked.info().description; }
void* BackendHandle::stream() const { return state_->checked.stream(); }
void BackendHandle::synchronize() const { state_->checked.synchronize(); }
std::string BackendHandle::cross_check_report() const { return state_->checked.report(); }

void BackendHandle::set_cross_check(bool on, const std::vector<std::string>& operations) const {
  state_->checked.set(on, operations);
}

BackendHandle make_backend(const BackendOptions& options) {
  require(options.threads >= 0 && options.threads <= most_threads, "`threads` must be from 0 to {}, not {}",
          most_threads, options.threads);
  require(options.gpu_index >= 0, "`gpu_index` must be 0 or more, not {}", options.gpu_index);
  require(options.memory_budget.value_or(1) > 0, "`memory_budget` must be above 0, not {}",
          options.memory_budget.value_or(1));
  BackendHandle handle = BackendAccess::wrap(open_device(options), options);
  if (handle.math() != options.math) {
    BackendAccess::log(handle, fmt::format("using {} math: there is no {} on {}", to_string(handle.math()),
                                           to_string(options.math), handle.description()));
  }
  return handle;
}

std::string_view version() { return HFOPT_VERSION; }

std::string describe_system() {
  const GpuSurvey gpus = survey_gpus();
  std::string text =
      fmt::format("hfopt {}\nbuild:  {}, {}\ncpu:    {}\nmemory: {:.3g} GB\n", version(), HFOPT_COMPILER,
                  gpus.toolkit, make_cpu_backend(0)->info().description, host_memory() / 1e9);
  if (gpus.descriptions.empty()) text += fmt::format("gpu:    none ({})\n", gpus.why_none);
  for (std::size_t index = 0; index < gpus.descriptions.size(); ++index) {
    text += fmt::format("gpu {}:  {}\n", index, gpus.descriptions[index]);
  }
  return text;
}

}  // namespace hf
