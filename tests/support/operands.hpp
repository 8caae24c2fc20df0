#pragma once

#include <cstddef>
#include <vector>

#include "hf/core/buffer.hpp"
#include "hf/core/random.hpp"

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

  Tensor real(Index rows, Index cols, double low = -1, double high = 1);
  /// About one in five is NaN.
  Tensor targets(Index rows, Index cols);
  /// A real of the other type.
  Tensor foreign(Index rows, Index cols);
  /// One for each row, from 0 to limit - 1. With `some_ignored`, about one in five is ignore_label.
  Tensor integers(Index rows, Index limit, bool some_ignored);
  Tensor scalars(const std::vector<double>& values);

  op::Out out(Index rows, Index cols) { return out(rows, cols, dtype_); }
  op::Out out(Index rows, Index cols, DType dtype);

  /// Whether every byte outside the operation's outputs is as it was made.
  bool only_outputs_changed(Op op) const;

 private:
  struct Region {
    Buffer whole;
    std::vector<std::byte> original;
  };

  template <class Value>
  Tensor make(DType dtype, Index rows, Index cols, Value value);

  Backend& backend_;
  DType dtype_;
  Padding padding_;
  bool accumulate_;
  Random random_{1, Random::Use::probes};
  std::vector<Region> regions_;
};

}  // namespace hf::test
