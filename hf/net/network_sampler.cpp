#include "hf/net/network_sampler.hpp"

#include "hf/net/loss_head.hpp"

namespace hf {

NetworkSampler::NetworkSampler(Backend& backend, const Layout& layout, const Batch& batch, Index cases,
                               Index truncation)
    : backend_(backend),
      layout_(layout),
      sample_(backend, batch, cases, Random::Use::curvature_sample),
      trace_(backend, layout, cases * batch.steps, batch.steps, Slopes::kept),
      derivatives_(backend, layout, cases * batch.steps, batch.steps, truncation),
      linearized_(backend, layout.dtype(), cases * batch.steps, layout.outputs()),
      column_(backend, layout.dtype(), cases * batch.steps, 1) {}

std::vector<MatrixSample> NetworkSampler::draw(const Tensor& parameters, std::uint64_t seed, Index update) {
  sample_.draw(seed, 2 * update);
  const Rows rows = sample_.batch().rows();
  const TraceView trace = trace_.over(rows.inputs);
  const Tensor outputs = forward(backend_, layout_, parameters, trace, Keep::everything);
  const Tensor signs = derivatives_.at_outputs(trace);
  backend_.run(op::RandomSigns{signs, Random(seed, Random::Use::curvature_sample, 2 * update + 1).bits()});
  linearize_loss(backend_, layout_.loss(), outputs, rows, column_, linearized_);
  // Nothing reads the outputs any more.
  apply_root_of_curvature(backend_, loss_curvature(layout_.loss(), linearized_, rows), signs, outputs,
                          column_);
  adjoint(backend_, layout_, parameters, trace, derivatives_, 1, {});

  std::vector<MatrixSample> sample;
  for (std::size_t k = 0; k < trace.size(); ++k) {
    const LayerLayout& layer = layout_.layers()[k];
    const LayerRoom d = derivatives_.at(k, trace);
    sample.push_back(layer.is_recurrent() ? MatrixSample{trace[k].joined, d.sums}
                                          : MatrixSample{trace[k].inputs.rows, d.outputs});
    if (layer.learns_initial_state) sample.push_back({d.state.slice_cols(0, 0), d.state});
  }
  return sample;
}

}  // namespace hf
