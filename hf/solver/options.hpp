#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "hf/solver/summary.hpp"

namespace hf {

/// Adjacent entries of the flat parameter vector.
struct ParameterRange {
  Index first = 0;
  Index count = 0;
};

enum class Preconditioner {
  automatic,
  none,
  diagonal,  ///< Martens's: (mean squared gradient of a case + damping)^0.75.
};

/// A callback's answer.
enum class Next { proceed, stop };

/// Levenberg-Marquardt damping. What is left out follows from s, the curvature along the first gradient.
struct DampingOptions {
  std::optional<double> initial{};  ///< Default: s / 10.
  std::optional<double> minimum{};  ///< Default: s epsilon^2, with the epsilon of the net's type.
  std::optional<double> maximum{};  ///< Default: s / epsilon^2.
};

struct CgOptions {
  Index max_steps = 250;
  /// CG stops once its recent steps each gained less than this share of its gain so far. 0: never.
  double progress_tolerance = 5e-4;
  /// CG also stops once its residual is this share of the gradient, or as small as rounding allows.
  double residual_tolerance = 0;
  /// CG starts from this multiple of the previous solve's last iterate.
  double warm_start = 0.95;
  /// Step to an earlier iterate if that has the lower loss.
  bool backtracking = true;
};

struct TrainOptions {
  Index max_updates = 200;
  /// Checked between updates, so the update under way is finished.
  std::optional<double> max_seconds{};
  /// Stop once the loss, without weight decay, is this low.
  std::optional<double> target_loss{};
  /// Half of this, times the squared norm of all parameters, is added to the loss.
  std::optional<double> weight_decay{};
  /// With validation data: stop after this many updates without a new best. 0: never.
  Index patience = 20;
  /// Chooses the batches.
  std::uint64_t seed = 0;
  /// Cases for each update's gradient, backtracking and line search. Default: all.
  std::optional<Index> gradient_batch{};
  /// Cases for the curvature, drawn from the gradient's. Default: an eighth of those, but at least 4096,
  /// or for sequences as many as make 16384 rows if that is fewer.
  std::optional<Index> curvature_batch{};
  /// How many cases go through the net at once. It changes memory, speed and rounding, not the mathematics.
  std::optional<Index> chunk_size{};
  /// Parameters that keep their values.
  std::vector<ParameterRange> frozen{};
  Preconditioner preconditioner = Preconditioner::automatic;
  DampingOptions damping{};
  CgOptions cg{};
  /// Called after each update, when the net holds that update's weights.
  std::function<Next(const Update&)> callback{};
  /// For recurrent nets. Above 0, sequences are cut into stretches of this many steps. The state passes from
  /// one to the next, but no derivative does.
  Index truncation = 0;
  /// For recurrent nets. This times the damping penalises a step's squared change to the hidden states,
  /// summed over time and averaged over cases.
  double structural_damping = 0;
};

}  // namespace hf
