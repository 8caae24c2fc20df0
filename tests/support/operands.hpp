#pragma once

#include <cstddef>
#include <vector>

#include "hf/core/backend/buffer.hpp"
#include "hf/core/base/random.hpp"

namespace hf::test {

enum class Padding {
  none,
  aligned,  ///< Rows start on 16 bytes.
  odd,      ///< Neither the first element nor the stride is aligned.
};

/// Makes random operands for one operation. Each lies inside a guard region of NaNs, which spoils the result
/// of a stray read and shows a stray write. Outputs start as NaN too, unless they accumulate.
class Operands {
 public:
  Operands(Backend& backend, DType dtype, Padding padding, bool accumulate);

  /// From now on, a large operand is its first rows over and over, which is quick to make. It has no guards.
  void repeat_large_ones() { most_distinct_ = Index{1} << 18; }

  Tensor real(Index rows, Index cols, double low = -1, double high = 1);
  /// In f16 if the other operands are f32, which is the only type that operations mix it with.
  Tensor compact(Index rows, Index cols, double low = -1, double high = 1);
  op::Out compact_out(Index rows, Index cols) { return out(rows, cols, compact_type()); }
  /// About one in five is NaN.
  Tensor targets(Index rows, Index cols);
  /// Softmax rows, of logits with that standard deviation.
  Tensor probabilities(Index rows, Index cols, double spread);
  /// A real of the other type.
  Tensor foreign(Index rows, Index cols);
  /// One for each row, from 0 to limit - 1. With `some_ignored`, about one in five is ignore_label.
  Tensor integers(Index rows, Index limit, bool some_ignored);
  Tensor table(Index rows, Index cols, const std::int32_t* entries);
  Tensor scalars(const std::vector<double>& values);

  /// A vector for these layers, with weights of variance 1 / inputs.
  Tensor parameters(const std::vector<op::MlpLayer>& layers) { return make_parameters(layers, 1); }
  op::Out parameters_out(const std::vector<op::MlpLayer>& layers);
  /// As large as the backend asks for, aligned, and full of NaNs.
  Tensor workspace_for(const Op& op);

  op::Out out(Index rows, Index cols) { return out(rows, cols, dtype_); }
  op::Out out(Index rows, Index cols, DType dtype);

  Backend& backend() const { return backend_; }

  /// Whether every byte outside the operation's outputs is as it was made.
  bool only_outputs_changed(Op op) const;

 private:
  struct Region {
    Buffer whole;
    std::vector<std::byte> original;
  };

  DType compact_type() const { return dtype_ == DType::f32 ? DType::f16 : dtype_; }

  template <class Value>
  Tensor make(DType dtype, Index rows, Index cols, Value value);
  Tensor repeated(const Tensor& top, Index rows);
  Tensor make_parameters(const std::vector<op::MlpLayer>& layers, double scale);

  Backend& backend_;
  DType dtype_;
  Padding padding_;
  bool accumulate_;
  Random random_{1, Random::Use::probes};
  std::vector<Region> regions_;
  std::vector<Buffer> unguarded_;
  Index most_distinct_ = std::numeric_limits<Index>::max();
};

}  // namespace hf::test
