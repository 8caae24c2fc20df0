#pragma once

#include "hf/core/buffer.hpp"

namespace hf {

/// The vector algebra whose results the host needs in order to decide something.
class Vectors {
 public:
  explicit Vectors(Backend& backend) : backend_(backend), result_(backend, DType::f64, 1, 1) {}

  double dot(const Tensor& a, const Tensor& b) const {
    backend_.run(op::Dot{a, b, result_});
    return backend_.read(result_);
  }

  double squared_norm(const Tensor& a) const { return dot(a, a); }

  double trace(const Tensor& square) const { return dot(square.diagonal(), {}); }

  /// out = point + length * direction
  void move(const Tensor& point, double length, const Tensor& direction, const Tensor& out) const {
    backend_.run(op::Copy{point, out});
    backend_.run(op::Scale{direction, op::add_to(out), length});
  }

 private:
  Backend& backend_;
  Buffer result_;
};

}  // namespace hf
