#include "hf/net/network_sampler.hpp"

#include "hf/net/sweeps.hpp"

namespace hf {

NetworkSampler::NetworkSampler(Backend& backend, const Layout& layout, const Batch& batch, Index cases,
                               Index truncation)
    : backend_(backend),
      layout_(layout),
      truncation_(truncation),
      sample_(backend, batch, cases, Random::Use::curvature_sample),
      trace_(backend, layout, cases * batch.steps, batch.steps, Slopes::kept),
      derivatives_(backend, layout, cases * batch.steps, batch.steps),
      head_(backend, layout, cases * batch.steps) {
  Index widest = 0;
  for (const Term& term : layout.terms()) widest = std::max(widest, layout.width_of(term.node));
  room_ = Buffer(backend, layout.dtype(), cases * batch.steps, widest);
}

std::vector<MatrixSample> NetworkSampler::draw(const Tensor& parameters, std::uint64_t seed, Index update) {
  sample_.draw(seed, 2 * update);
  const Rows rows = sample_.batch().rows();
  const TraceView trace = trace_.over(rows.inputs);
  const NetRoom d = derivatives_.like(rows.inputs);
  const Sweeps sweeps{backend_, layout_, parameters, trace, truncation_};
  sweeps.forward(Keep::everything);
  head_.linearize(trace.values, rows, LossCurvatureKind::bound, hessians_);
  Random random(seed, Random::Use::curvature_sample, 2 * update + 1);
  for (std::size_t term = 0; term < hessians_.size(); ++term) {
    const Tensor signs = head_.room(term, d);
    backend_.run(op::RandomSigns{signs, random.bits()});
    hessians_[term].apply_root(backend_, signs, room_.slice_cols(0, signs.cols), head_.column(signs.rows));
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

}  // namespace hf
