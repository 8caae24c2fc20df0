#include <climits>
#include <cmath>

#include "gpu/kernels.hpp"
#include "gpu/team.cuh"

namespace hf::gpu {
namespace {

using Labels = Grid<std::int32_t>;

/// The softmax of a team's row. Subtracting the largest logit keeps every exponential in range.
/// The row is read once for that maximum, once for the sum and once for each output; all but the first
/// reads come from cache. A thread writes only the packs that it read, so an output may be the logits.
template <class T>
class SoftmaxRow {
 public:
  __device__ SoftmaxRow(Team team, const Grid<T>& logits, const Grid<T>& bias)
      : team_(team), logits_(logits), bias_(bias) {
    team.for_each_pack(logits, [&](Place at) {
      const Pack<T> z = load_biased(logits, bias, at);
#pragma unroll
      for (int k = 0; k < pack_size<T>; ++k) {
        if (k < at.count && z[k] > own_peak_) {
          own_peak_ = z[k];
          own_peak_col_ = static_cast<int>(at.col) + k;
        }
      }
    });
    peak_ = team.combine(own_peak_, [](T a, T b) { return max(a, b); });
    double total = 0;
    team.for_each_pack(logits, [&](Place at) {
      const Pack<T> terms = exponentials(at);
      total += sum_lanes<T, double>(at, [&](int k) { return static_cast<double>(terms[k]); });
    });
    total_ = team.sum(total);
  }

  __device__ double log_total() const { return log(total_); }

  /// -log of the probability that goes with a logit.
  __device__ double surprise(T logit, double log_total) const {
    return log_total - (static_cast<double>(logit) - peak_);
  }

  /// The whole team must call this.
  __device__ int first_maximum() const {
    const int col =
        team_.combine(own_peak_ == peak_ ? own_peak_col_ : INT_MAX, [](int a, int b) { return min(a, b); });
    return col == INT_MAX ? 0 : col;
  }

  /// Calls `work(place, its probabilities)` for this thread's packs.
  template <class Work>
  __device__ void for_each_pack(Work work) const {
    const T scale = 1 / static_cast<T>(total_);
    team_.for_each_pack(logits_, [&](Place at) {
      const Pack<T> terms = exponentials(at);
      work(at, make_pack<T>([&](int k) { return scale * terms[k]; }));
    });
  }

  __device__ void write(const Grid<T>& out) const {
    for_each_pack([&](Place at, const Pack<T>& p) { out.store(at, [&](int k) { return p[k]; }); });
  }

 private:
  __device__ Pack<T> exponentials(Place at) const {
    const Pack<T> z = load_biased(logits_, bias_, at);
    return make_pack<T>([&](int k) { return exp(z[k] - peak_); });
  }

  Team team_;
  const Grid<T>& logits_;
  const Grid<T>& bias_;
  T own_peak_ = -INFINITY;
  int own_peak_col_ = INT_MAX;
  T peak_;
  double total_;
};

/// Whether the label is a class. Reports it if it is neither that nor ignore_label.
__device__ bool is_class(std::int32_t label, Index row, Index classes, Fault* fault) {
  if (label >= 0 && label < classes) return true;
  if (label != ignore_label) report(fault, row, label, classes);
  return false;
}

template <class T>
__global__ void __launch_bounds__(largest_team) softmax(Grid<T> logits, Grid<T> bias, Grid<T> out) {
  for_each_row(logits.rows, [&](Team team) { SoftmaxRow<T>(team, logits, bias).write(out); });
}

template <class T>
__global__ void __launch_bounds__(largest_team)
    softmax_loss(Grid<T> logits, Grid<T> bias, Labels labels, Grid<T> losses, Grid<T> probabilities,
                 Labels predictions, Fault* fault) {
  for_each_row(logits.rows, [&](Team team) {
    // The label's logit is read first, because another thread may overwrite it with a probability.
    const std::int32_t label = team.is_leader() ? labels(team.row, 0) : ignore_label;
    const bool scored = is_class(label, team.row, logits.cols, fault);
    const T logit = scored ? logits(team.row, label) + (bias ? bias(0, label) : T{0}) : T{0};
    __syncwarp();

    const SoftmaxRow<T> row(team, logits, bias);
    const int prediction = predictions ? row.first_maximum() : 0;
    if (probabilities) row.write(probabilities);
    if (!team.is_leader()) return;
    const double unscored = label == ignore_label ? 0 : NAN;
    losses.store_one(team.row, 0, static_cast<T>(scored ? row.surprise(logit, row.log_total()) : unscored));
    if (predictions) predictions(team.row, 0) = prediction;
  });
}

template <class T>
__global__ void softmax_gradient(Grid<T> probabilities, Labels labels, Grid<T> weights, Grid<T> out, T factor,
                                 Fault* fault) {
  for_each_pack(out, [&](Place at) {
    const std::int32_t label = labels(at.row, 0);
    if (!is_class(label, at.row, out.cols, fault)) return out.store(at, [](int) { return T{0}; });
    const T weight = factor * weights.weight(at.row);
    const Pack<T> p = probabilities.load(at);
    out.store(at, [&](int k) { return weight * (p[k] - (at.col + k == label ? T{1} : T{0})); });
  });
}

template <class T>
__global__ void __launch_bounds__(largest_team)
    distribution_loss(Grid<T> logits, Grid<T> no_bias, Grid<T> targets, Grid<T> weights, Grid<T> losses,
                      Grid<T> gradient) {
  const auto load_targets = [&](Place at) {
    const Pack<T> t = targets.load(at);
    return make_pack<T>([&](int k) { return isnan(t[k]) ? T{0} : t[k]; });
  };
  for_each_row(logits.rows, [&](Team team) {
    const SoftmaxRow<T> row(team, logits, no_bias);
    const double log_total = row.log_total();
    double mass = 0, loss = 0;
    team.for_each_pack(logits, [&](Place at) {
      const Pack<T> z = logits.load(at), t = load_targets(at);
      mass += sum_lanes<T, double>(at, [&](int k) { return static_cast<double>(t[k]); });
      loss += sum_lanes<T, double>(
          at, [&](int k) { return t[k] == 0 ? 0 : t[k] * row.surprise(z[k], log_total); });
    });
    const auto total_mass = static_cast<T>(team.sum(mass));
    loss = team.sum(loss);
    if (team.is_leader()) losses.store_one(team.row, 0, static_cast<T>(loss));
    if (!gradient) return;
    row.for_each_pack([&](Place at, const Pack<T>& p) {
      const Pack<T> t = load_targets(at);
      gradient.store(at, [&](int k) { return weights.weight(at.row) * (total_mass * p[k] - t[k]); });
    });
  });
}

template <class T>
__global__ void __launch_bounds__(largest_team)
    softmax_curvature(Grid<T> probabilities, Grid<T> weights, Grid<T> tangents) {
  for_each_row(tangents.rows, [&](Team team) {
    double own = 0;
    team.for_each_pack(tangents, [&](Place at) {
      const Pack<T> p = probabilities.load(at), t = tangents.load(at);
      own += sum_lanes<T>(at, [&](int k) { return p[k] * t[k]; });
    });
    const auto mean = static_cast<T>(team.sum(own));
    team.for_each_pack(tangents, [&](Place at) {
      const Pack<T> p = probabilities.load(at), t = tangents.load(at);
      const T weight = weights.weight(at.row);
      tangents.store(at, [&](int k) { return weight * p[k] * (t[k] - mean); });
    });
  });
}

}  // namespace

void run(Context& context, const op::Softmax& op) {
  with_real(op.out.dtype, [&]<class T>() {
    launch(context, over_rows<T>(op.out.rows, op.out.cols), softmax<T>, op.logits, op.bias, op.out);
  });
}

void run(Context& context, const op::SoftmaxLoss& op) {
  with_real(op.logits.dtype, [&]<class T>() {
    launch(context, over_rows<T>(op.logits.rows, op.logits.cols), softmax_loss<T>, op.logits, op.bias,
           op.labels, op.losses, op.probabilities, op.predictions, context.bad_label());
  });
}

void run(Context& context, const op::SoftmaxGradient& op) {
  with_real(op.out.dtype, [&]<class T>() {
    launch(context, over_packs<T>(op.out), softmax_gradient<T>, op.probabilities, op.labels, op.weights,
           op.out, static_cast<T>(op.factor), context.bad_label());
  });
}

void run(Context& context, const op::DistributionLoss& op) {
  with_real(op.logits.dtype, [&]<class T>() {
    launch(context, over_rows<T>(op.logits.rows, op.logits.cols), distribution_loss<T>, op.logits, Tensor{},
           op.targets, op.weights, op.losses, op.gradient);
  });
}

void run(Context& context, const op::SoftmaxCurvature& op) {
  with_real(op.tangents.dtype, [&]<class T>() {
    launch(context, over_rows<T>(op.tangents.rows, op.tangents.cols), softmax_curvature<T>, op.probabilities,
           op.weights, op.tangents);
  });
}

}  // namespace hf::gpu
