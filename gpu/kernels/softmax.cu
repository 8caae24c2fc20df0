#include <cmath>

#include <cuda_fp16.h>

#include "gpu/device/bf16.cuh"
#include "gpu/device/softmax_row.cuh"
#include "gpu/runtime/launchers.hpp"

namespace hf::gpu {
namespace {

using Labels = Grid<std::int32_t>;

/// The operands of a kernel on such rows: as they are stored, and in the type of its arithmetic.
template <class Row>
using Stored = Grid<typename Row::Stored>;
template <class Row>
using Reals = Grid<typename Row::T>;

/// Two of the largest teams share a multiprocessor, so that one loads while the other computes. That leaves a
/// thread 64 registers, and this many bytes of them for one row, or for each of two. Doubles need more.
constexpr int one_row = 128, two_rows = 80;
template <class Row>
constexpr int resident_teams = sizeof(typename Row::T) == sizeof(float) ? 2 : 1;

/// Whether the label is a class. Reports it if it is neither that nor ignore_label.
__device__ bool is_class(std::int32_t label, Index row, Index classes, Fault* fault) {
  if (label >= 0 && label < classes) return true;
  if (label != ignore_label) report(fault, row, label, classes);
  return false;
}

/// Without labels, and so without losses, it is the plain softmax.
template <class Row>
__global__ void __launch_bounds__(largest_team, resident_teams<Row>)
    softmax_loss(Stored<Row> logits, Stored<Row> bias, Labels labels, Reals<Row> losses,
                 Stored<Row> probabilities, Labels predictions, Fault* fault) {
  using T = typename Row::T;
  const Team team = own_team(logits.rows);
  const bool scores = labels && team.is_leader();
  const std::int32_t label = scores ? labels(team.row, 0) : ignore_label;
  const Row row(team, logits, bias.data);
  // The label's logit is read now, because another thread may overwrite it with a probability.
  const bool scored = is_class(label, team.row, logits.cols, fault);
  const T logit = scored ? T{logits(team.row, label)} + (bias ? T{bias(0, label)} : T{0}) : T{0};
  __syncwarp();

  const SoftmaxRow softmax(team, row);
  const int prediction = predictions ? softmax.first_maximum() : 0;
  if (probabilities) row.write(probabilities, [&](Slot at) { return softmax.probability(at); });
  if (!scores) return;
  const double unscored = label == ignore_label ? 0 : NAN;
  losses.store_one(team.row, 0,
                   static_cast<T>(scored ? softmax.surprise(logit, softmax.log_total()) : unscored));
  if (predictions) predictions(team.row, 0) = prediction;
}

template <class S, class T = Arithmetic<S>>
__global__ void softmax_gradient(Grid<S> probabilities, Labels labels, Grid<T> weights, Grid<S> out, T factor,
                                 Fault* fault) {
  // The sum with an accumulating output is made here, where it is not yet rounded to the stored type.
  const Grid<S> before = out;
  out.accumulate = false;
  for_each_pack(out, [&](Place at) {
    const std::int32_t label = labels(at.row, 0);
    const bool scored = is_class(label, at.row, out.cols, fault);
    const T weight = factor * weights.weight(at.row);
    const Pack<S> p = probabilities.load(at), sums = before.accumulate ? before.load(at) : Pack<S>{};
    out.store(at, [&](int k) {
      return T{sums[k]} + (scored ? weight * (T{p[k]} - (at.col + k == label ? T{1} : T{0})) : T{0});
    });
  });
}

template <class Row>
__global__ void __launch_bounds__(largest_team)
    distribution_loss(Reals<Row> logits, Reals<Row> targets, Reals<Row> weights, Reals<Row> losses,
                      Reals<Row> gradient) {
  using T = typename Row::T;
  const Team team = own_team(logits.rows);
  const Row z(team, logits), t(team, targets);
  const auto target = [&](Slot at) { return isnan(t[at]) ? T{0} : t[at]; };
  const SoftmaxRow softmax(team, z);
  const double log_total = softmax.log_total();
  double mass = 0, loss = 0;
  z.for_each([&](Slot at) {
    mass += target(at);
    loss += target(at) == 0 ? 0 : target(at) * softmax.surprise(z[at], log_total);
  });
  const auto total_mass = static_cast<T>(team.sum(mass));
  loss = team.sum(loss);
  const T weight = team.has_row ? weights.weight(team.row) : T{0};
  if (gradient)
    z.write(gradient, [&](Slot at) { return weight * (total_mass * softmax.probability(at) - target(at)); });
  if (team.is_leader()) losses.store_one(team.row, 0, static_cast<T>(loss));
}

template <class Row>
__global__ void __launch_bounds__(largest_team, resident_teams<Row>)
    softmax_curvature(Stored<Row> probabilities, Reals<Row> weights, Stored<Row> tangents) {
  using T = typename Row::T;
  const Team team = own_team(tangents.rows);
  const T weight = team.has_row ? weights.weight(team.row) : T{0};
  const Row p(team, probabilities), t(team, tangents);
  double own = 0;
  t.for_each([&](Slot at) { own += p[at] * t[at]; });
  own = team.sum(own);
  if constexpr (std::is_same_v<typename Row::Stored, Bf16>) {
    // Rounded so far, probabilities no longer sum to 1, which would swamp a confident row's curvature, or
    // negate it.
    T mass = 0;
    p.for_each([&](Slot at) { mass += p[at]; });
    own /= team.sum(static_cast<double>(mass));
  }
  const auto mean = static_cast<T>(own);
  t.write(tangents, [&](Slot at) { return weight * p[at] * (t[at] - mean); });
}

}  // namespace

void run(Context& context, const op::Softmax& op) {
  run(context, op::SoftmaxLoss{op.logits, op.bias, {}, {}, op.out});
}

void run(Context& context, const op::SoftmaxLoss& op) {
  with_floating<__half>(op.logits.dtype, [&]<class S>() {
    with_row<S, one_row>({op.logits, op.bias, op.probabilities}, [&]<class Row>() {
      launch(context, Row::shape(op.logits), softmax_loss<Row>, op.logits, op.bias, op.labels, op.losses,
             op.probabilities, op.predictions, op.labels ? context.bad_label() : nullptr);
    });
  });
}

void run(Context& context, const op::SoftmaxGradient& op) {
  with_floating<__half>(op.out.dtype, [&]<class S>() {
    launch(context, over_packs<S>(op.out), softmax_gradient<S>, op.probabilities, op.labels, op.weights,
           op.out, static_cast<Arithmetic<S>>(op.factor), context.bad_label());
  });
}

void run(Context& context, const op::DistributionLoss& op) {
  with_real(op.logits.dtype, [&]<class T>() {
    with_row<T, two_rows>({op.logits, op.targets, op.gradient}, [&]<class Row>() {
      launch(context, Row::shape(op.logits), distribution_loss<Row>, op.logits, op.targets, op.weights,
             op.losses, op.gradient);
    });
  });
}

void run(Context& context, const op::SoftmaxCurvature& op) {
  with_product_operand(op.tangents.dtype, [&]<class S>() {
    with_row<S, round_up(two_rows, pack_size<S> * sizeof(Arithmetic<S>))>(
        {op.tangents, op.probabilities}, [&]<class Row>() {
          launch(context, Row::shape(op.tangents), softmax_curvature<Row>, op.probabilities, op.weights,
                 op.tangents);
        });
  });
}

}  // namespace hf::gpu
