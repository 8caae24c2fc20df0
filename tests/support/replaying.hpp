#pragma once

#include <optional>

#include "hf/core/backend/backend_access.hpp"
#include "hf/core/backend/factories.hpp"

namespace hf::test {

/// The CPU, under the rules of a GPU's graphs: a loop's body is recorded once, and may then only run
/// operations.
class Replaying final : public BackendWrapper {
 public:
  Replaying() : BackendWrapper(make_cpu_backend(1)) {}

  void* allocate(std::size_t bytes) override {
    forbid("allocates");
    return inner().allocate(bytes);
  }
  void upload(const Tensor& host, const Tensor& target) override {
    forbid("uploads");
    inner().upload(host, target);
  }
  void download(const Tensor& source, const Tensor& host) override {
    forbid("downloads");
    inner().download(source, host);
  }

  Loop make_loop(const Tensor& condition, std::function<void()> body) override {
    return [this, condition, body = std::move(body), ops = std::vector<Op>()]() mutable {
      if (ops.empty()) {
        recorded_ = &ops;
        body();
        recorded_ = nullptr;
      }
      for (; read(condition) != 0; ++replays) {
        for (const Op& op : ops) inner().run(op);
      }
    };
  }

  Index replays = 0;

 protected:
  void execute(const Op& op) override { recorded_ != nullptr ? recorded_->push_back(op) : inner().run(op); }

 private:
  void forbid(const std::string& action) const {
    if (recorded_ != nullptr) throw std::logic_error("a recorded loop " + action);
  }

  std::vector<Op>* recorded_ = nullptr;
};

}  // namespace hf::test
