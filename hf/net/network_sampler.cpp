#include "hf/net/network_sampler.hpp"

#include "hf/core/random_sign.hpp"
#include "hf/net/sweeps.hpp"

namespace hf {

RandomSweep::RandomSweep(Backend& backend, const Layout& layout, Index rows, Index steps, Index truncation)
    : backend_(backend),
      layout_(layout),
      truncation_(truncation),
      trace_(backend, layout, rows, steps, Slopes::kept),
      derivatives_(backend, layout, rows, steps),
      head_(backend, layout, rows) {
  Index widest = 0;
  for (const Term& term : layout.terms()) widest = std::max(widest, layout.width_of(term.node));
  room_ = Buffer(backend, layout.dtype(), rows, widest);
}

std::vector<MatrixSample> RandomSweep::run(const Tensor& parameters, const Rows& rows, Index first_row,
                                           Random random) {
  const TraceView trace = trace_.over(rows.inputs);
  const NetRoom d = derivatives_.like(rows.inputs);
  const Sweeps sweeps{backend_, layout_, parameters, trace, truncation_};
  sweeps.forward(Keep::everything);
  head_.linearize(trace.values, rows, LossCurvatureKind::bound, hessians_);
  for (std::size_t term = 0; term < hessians_.size(); ++term) {
    const Tensor signs = head_.room(term, d);
    backend_.run(op::RandomSigns{signs, skip_signs(random.bits(), first_row * signs.cols)});
    hessians_[term].apply_root(backend_, signs, room_.top(signs.rows).slice_cols(0, signs.cols),
                               head_.column(signs.rows));
  }
  sweeps.adjoint(d, head_.seed(d));

  std::vector<MatrixSample> sample;
  for (std::size_t k = 0; k < trace.layers.size(); ++k) {
    const LayerRoom& room = d.layers[k];
    sample.push_back({trace.layers[k].inputs, room.sums});
    if (layout_.layers()[k].learns_initial_state) sample.push_back({room.state.slice_cols(0, 0), room.state});
  }
  return sample;
}

NetworkSampler::NetworkSampler(const Layout& layout, const CaseSet& source, Index cases, Index truncation)
    : source_(source),
      sample_(source.origin()->backend, source.origin()->form, cases),
      sweep_(source.origin()->backend, layout, cases * source.steps(), source.steps(), truncation) {}

// With more cases than there are, they come round again in order.
std::vector<MatrixSample> NetworkSampler::draw(const Tensor& parameters, std::uint64_t seed, Index update) {
  const Index cases = sample_.capacity(), available = source_.count();
  std::vector<Index> positions =
      Random(seed, Random::Use::curvature_sample, 2 * update).choose(cases % available, available);
  for (Index k = 0; std::ssize(positions) < cases; ++k) positions.push_back(k % available);
  source_.collect(positions, sample_);
  return sweep_.run(parameters, sample_.rows(cases), 0,
                    Random(seed, Random::Use::curvature_sample, 2 * update + 1));
}

}  // namespace hf
