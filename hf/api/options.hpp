#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "hf/api/summary.hpp"

namespace hf {

/// Adjacent entries of the flat parameter vector.
struct ParameterRange {
  Index first = 0;
  Index count = 0;
};

enum class Method {
  hessian_free,
  classic,  ///< Hessian-free with the defaults of Martens 2010.
  adam,
  sgd,  ///< With momentum.
};

/// A callback's answer.
enum class Next { proceed, stop };

/// Levenberg-Marquardt damping. What is left out follows from s, the curvature along the first gradient.
struct DampingOptions {
  std::optional<double> initial{};  ///< Default: s / 10.
  std::optional<double> minimum{};  ///< Default: s epsilon^2, with the epsilon of the net's type.
  std::optional<double> maximum{};  ///< Default: s / epsilon^2.
  /// For hf::minimize: damp each parameter in proportion to the largest value that its entry on the
  /// curvature's diagonal has had, so that its units do not matter. Then s is 1. By default this is on if the
  /// problem has that diagonal.
  std::optional<bool> is_scaled{};
};

/// What is left out follows from the preconditioner (docs/solver.md).
struct CgOptions {
  std::optional<Index> max_steps{};
  /// CG stops once its recent steps each gained less than this share of its gain so far. 0 turns this test
  /// off.
  double progress_tolerance = 5e-4;
  /// CG also stops once its residual is this share of the gradient, or as small as rounding allows.
  double residual_tolerance = 0;
  /// CG starts from this multiple of the previous solve's last iterate.
  std::optional<double> warm_start{};
  /// Step to an earlier iterate if that has the lower loss.
  std::optional<bool> backtracking{};
  /// CG also stops after a step that gained less than this share of its steps' mean gain. 0 turns this test
  /// off.
  std::optional<double> gain_tolerance{};
};

/// For Adam and SGD, whose update is as many steps as it takes to see each case once on average.
struct FirstOrderOptions {
  /// It falls in a straight line to 0 at `max_updates`. Default: 0.003 for Adam, and 0.03 for SGD.
  std::optional<double> learning_rate{};
  double momentum = 0.9;
  Index batch = 128;
  /// A Hessian-free run begins with this many updates of Adam, which count toward `max_updates`.
  Index pretraining = 0;
};

struct TrainOptions {
  /// The most updates of the whole training. By default each of its stages has a limit of its own, which is
  /// 200 for a training of one stage.
  std::optional<Index> max_updates{};
  /// Checked between updates, so the update under way is finished.
  std::optional<double> max_seconds{};
  /// Stop once the loss, without weight decay, is this low.
  std::optional<double> target_loss{};
  /// Half of this, times the squared norm of all parameters, is added to the loss.
  std::optional<double> weight_decay{};
  /// With validation data: stop after this many updates without a new best. 0 never stops so.
  Index patience = 20;
  /// Chooses the batches.
  std::uint64_t seed = 0;
  /// Cases for each update's gradient, backtracking and line search. Default: all, but a run on very many
  /// begins with a sample that grows.
  std::optional<Index> gradient_batch{};
  /// Cases for the curvature, drawn from the gradient's. Default: a quarter of those, but at least 4096, or
  /// for sequences as many as make 16384 rows if that is fewer. It then doubles whenever it proves too small.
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
  /// For recurrent nets. Above 0, sequences are cut into pieces of this many steps. The state passes from
  /// one to the next, but no derivative does.
  Index truncation = 0;
  /// For recurrent nets. The damping, multiplied by this number, penalises a step's squared change to the
  /// hidden states, summed over time and averaged over cases.
  double structural_damping = 0;
  Method method = Method::hessian_free;
  /// The cases that the Kronecker and low-rank preconditioners sample. Default: from the problem's size.
  std::optional<Index> preconditioner_batch{};
  FirstOrderOptions first_order{};
  /// Whether the weight decay follows the data as training goes, from `weight_decay` or else from 0. The run
  /// then also ends when further gains are too small to be told from noise, and is compared with a trial
  /// without decay. For Hessian-free training. By default this is on for a feed-forward net if no
  /// `weight_decay` is given and there are 50 targets or more.
  std::optional<bool> tunes_weight_decay{};
  /// With validation data: end with the weights that did best on it, and not with the last.
  bool keeps_best = true;
  /// The net keeps the optimizer's whole state, and hf::save stores it, after the run or from the callback.
  /// That takes several times the memory of the weights.
  bool is_resumable = false;
  /// Goes on with the net's resumable run, exactly as if that had never stopped, and keeps it resumable. The
  /// data and the options must be the same, but for the callback and the limits: `max_updates` counts the
  /// whole run, and `max_seconds` this call.
  bool resumes = false;
};

}  // namespace hf
