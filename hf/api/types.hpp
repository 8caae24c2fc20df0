#pragma once

#include <cstdint>
#include <string_view>

namespace hf {

/// The base of classes that others point to, and that are therefore neither copied nor moved.
class Immovable {
 public:
  Immovable() = default;
  Immovable(const Immovable&) = delete;
  Immovable& operator=(const Immovable&) = delete;
};

/// Sizes, strides and positions.
using Index = std::int64_t;

/// An element type. Arithmetic is in f32 or f64; the integer types carry labels, indices and raw data, and
/// f16 stores numbers that are computed on in f32. So does bf16, but only inside the GPU backend: no view has
/// it.
enum class DType { f32, f64, i32, i64, u8, f16, bf16 };

enum class Device { automatic, cpu, gpu };

/// How much precision float32 matrix products may trade for speed.
enum class Math {
  exact,  ///< IEEE arithmetic throughout.
  tf32,   ///< Products may round their operands to TF32 and use tensor cores.
  bf16,   ///< As tf32, and curvature products may also store their operands in bfloat16.
};

/// What makes a layer recurrent. Elman, GRU and LSTM cells follow PyTorch's equations.
enum class Cell {
  none,   ///< Feed-forward: h = f(W x + b).
  elman,  ///< h = f(W x + U h + b)
  leaky,  ///< h += (f(W x + U h + b) - h) / tau, with a time constant tau for each unit.
  gru,
  lstm,
  automatic,  ///< Only for a Model, whose fit then chooses the layers.
};

/// The constants of a soft leaky integrate-and-fire unit, whose rate is
/// amplitude / (tau_ref + tau_rc log(1 + 1 / j)), with j = sigma log(1 + exp(x / sigma)).
struct SoftLif {
  double sigma = 1;
  double tau_rc = 0.02;
  double tau_ref = 0.002;
  double amplitude = 0.01;

  bool operator==(const SoftLif&) const = default;
};

/// The label of a row that has no class: it adds nothing to loss, gradient or curvature.
/// It is not -1, so that labels of -1 and +1 are reported as an error instead of half ignored.
inline constexpr std::int32_t ignore_label = -100;

std::string_view to_string(DType dtype);
std::string_view to_string(Device device);
std::string_view to_string(Math math);
std::string_view to_string(Cell cell);

}  // namespace hf
