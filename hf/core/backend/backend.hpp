#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "hf/core/ops/op.hpp"

namespace hf {

/// A GPU's UUID, or zeros for the CPU. An index cannot tell GPUs apart, since each process may see others.
using DeviceId = std::array<char, 16>;

struct BackendInfo {
  Device device = Device::cpu;
  Math math = Math::exact;  ///< What float32 products use, which may be stricter than what was asked for.
  std::string description;
  double memory = 0;  ///< In bytes, used or not.
  int gpu_index = 0;
  DeviceId id{};
};

/// Upper bounds on the workspace of an op::MlpGradient or an op::MlpProduct.
struct SweepNeeds {
  Index copies = 1;  ///< Of the vector of parameters.
  Index of_row = 0;  ///< The further elements for each row.
};

/// Work that is prepared once and run many times.
using Loop = std::function<void()>;

using Filler = std::function<void(const std::vector<Tensor>&)>;

/// Memory and arithmetic on one device. Work runs in the order it was asked for, but may be unfinished when
/// a call returns: only `download` and `synchronize` wait. One thread uses a backend at a time.
class Backend : Immovable {
 public:
  virtual ~Backend() = default;

  virtual const BackendInfo& info() const = 0;

  /// Zeroed memory, aligned to at least 16 bytes, and never null. Use it through Buffer.
  virtual void* allocate(std::size_t bytes) = 0;
  virtual void release(void* memory) noexcept = 0;

  /// Copies between tensors of one shape and type. The host's may be reused as soon as the call returns.
  virtual void upload(const Tensor& host, const Tensor& target) = 0;
  virtual void download(const Tensor& source, const Tensor& host) = 0;

  /// An upload that overlaps with the work queued before it. `fill` must write every element of the host
  /// tensors that it gets, which are like the targets. A target may be left out.
  virtual void feed(const std::vector<Tensor>& targets, const Filler& fill) = 0;

  virtual void synchronize() = 0;

  /// Validates the operation, then executes it or, if it is a composite that is not fused, its lowering.
  void run(const Op& op);

  /// Whether `execute` takes this composite whole. It may depend on shapes.
  virtual bool fuses(const Op& composite) const = 0;

  /// How many elements the operation's `workspace` must have, if it has such an operand.
  virtual Index workspace_for(const Op& composite) const;

  /// For planning memory, before there are any operands.
  virtual SweepNeeds needs_of_sweeps(const std::vector<op::MlpLayer>& /*layers*/, DType /*dtype*/) const {
    return {};
  }

  /// Does the part of an op::MlpProduct that is the same for every direction, and leaves it in the workspace.
  virtual void prepare(const op::MlpProduct& /*product*/) {}

  /// Prepares `while (condition != 0) body();` for an f64 scalar in backend memory. A backend may record the
  /// body once and replay it, so the body must only call `run`, with the same arguments every time.
  virtual Loop make_loop(const Tensor& condition, std::function<void()> body) {
    return make_host_loop(condition, std::move(body));
  }

  /// Calls `work(0)` to `work(count - 1)`, whose operations a backend may overlap. So none may write what
  /// another uses, wait for a result, or run an operation that can find a bad label or index.
  virtual void run_side_by_side(Index count, const std::function<void(Index)>& work) {
    for (Index piece = 0; piece < count; ++piece) work(piece);
  }

  /// The same loop, driven from the host. Its body may do anything.
  Loop make_host_loop(const Tensor& condition, std::function<void()> body);

  /// The value of an f64 scalar. Waits for it.
  double read(const Tensor& scalar);

  /// Whether a user's pointer is to memory on this backend's GPU.
  virtual bool is_device_pointer(const void* /*pointer*/) const { return false; }

  /// The cudaStream_t that work is queued on, if there is one.
  virtual void* stream() const { return nullptr; }

 protected:
  virtual void execute(const Op& op) = 0;
};

/// The base of wrappers: a backend that passes everything on to another.
class BackendWrapper : public Backend {
 public:
  explicit BackendWrapper(std::shared_ptr<Backend> inner) : inner_(std::move(inner)) {}

  const BackendInfo& info() const override { return inner_->info(); }
  void* allocate(std::size_t bytes) override { return inner_->allocate(bytes); }
  void release(void* memory) noexcept override { inner_->release(memory); }
  void upload(const Tensor& host, const Tensor& target) override { inner_->upload(host, target); }
  void download(const Tensor& source, const Tensor& host) override { inner_->download(source, host); }
  void feed(const std::vector<Tensor>& targets, const Filler& fill) override { inner_->feed(targets, fill); }
  void synchronize() override { inner_->synchronize(); }
  bool fuses(const Op& composite) const override { return inner_->fuses(composite); }
  Index workspace_for(const Op& composite) const override { return inner_->workspace_for(composite); }
  SweepNeeds needs_of_sweeps(const std::vector<op::MlpLayer>& layers, DType dtype) const override {
    return inner_->needs_of_sweeps(layers, dtype);
  }
  void prepare(const op::MlpProduct& product) override { inner_->prepare(product); }
  bool is_device_pointer(const void* pointer) const override { return inner_->is_device_pointer(pointer); }
  void* stream() const override { return inner_->stream(); }

 protected:
  void execute(const Op& op) override { inner_->run(op); }
  Backend& inner() const { return *inner_; }

 private:
  std::shared_ptr<Backend> inner_;
};

}  // namespace hf
