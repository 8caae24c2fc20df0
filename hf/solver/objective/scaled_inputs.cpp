#include "hf/solver/objective/scaled_inputs.hpp"

#include "hf/core/backend/transfer.hpp"

namespace hf {

class ScaledInputs::Sampler final : public LayerSampler {
 public:
  Sampler(const ScaledInputs& owner, Index cases)
      : owner_(owner),
        plain_(owner.plain_.make_sampler(cases)),
        gains_(owner.backend_, owner.scales_.dtype, cases, std::ssize(owner.gains_)),
        inputs_(Buffer::like(owner.backend_, gains_)) {
    owner.write_gains(gains_);
  }

  std::vector<MatrixSample> draw(const Tensor& /*parameters*/, std::uint64_t seed, Index update) override {
    std::vector<MatrixSample> sample = plain_->draw(owner_.linearized_, seed, update);
    owner_.backend_.run(op::Multiply{sample.front().inputs, gains_, inputs_});
    sample.front().inputs = inputs_;
    return sample;
  }

 private:
  const ScaledInputs& owner_;
  std::unique_ptr<LayerSampler> plain_;
  Buffer gains_, inputs_;
};

ScaledInputs::ScaledInputs(Objective& objective, Backend& backend, const Tensor& parameters,
                           std::span<const double> gains)
    : objective_(objective),
      backend_(backend),
      gains_(gains.begin(), gains.end()),
      scales_(Buffer::like(backend, parameters)),
      linearized_(Buffer::like(backend, parameters)),
      scratch_(Buffer::like(backend, parameters)) {
  backend.run(op::Fill{scales_, 1});
  write_gains(objective.shape().matrices.front().weights(scales_));
}

// The fourth vector is that of the scaled parameters, which the caller holds.
double ScaledInputs::bytes_needed(const Tensor& parameters, Index inputs, Index sampled_rows) {
  const Index numbers = 4 * parameters.cols + 2 * sampled_rows * padded_stride(inputs, parameters.dtype);
  return static_cast<double>(numbers * element_size(parameters.dtype));
}

void ScaledInputs::write_gains(const Tensor& rows) const {
  copy_in(backend_, ConstView(gains_.data(), rows.rows, rows.cols, 0, 1), rows);
}

void ScaledInputs::to_plain(const Tensor& scaled, const Tensor& plain) const {
  backend_.run(op::Multiply{scaled, scales_, plain});
}

void ScaledInputs::to_scaled(const Tensor& plain, const Tensor& scaled) const {
  backend_.run(op::Power{scales_, scratch_, 0, -1});
  backend_.run(op::Multiply{plain, scratch_, scaled});
}

Linearization ScaledInputs::set_batch_sizes(BatchSizes sizes) {
  plain_ = objective_.set_batch_sizes(sizes);
  return {.curvature = this,
          .noise = this,
          .make_sampler = [this](Index cases) { return std::make_unique<Sampler>(*this, cases); },
          .has_memory_for =
              [this](double bytes, Index cases) {
                return plain_.has_memory_for(bytes + bytes_needed(scales_, std::ssize(gains_), cases), cases);
              },
          .chord_gradient =
              [this](const Tensor& point, const Tensor& gradient) {
                to_plain(point, scratch_);
                const double loss = plain_.chord_gradient(scratch_, gradient);
                scale(gradient);
                return loss;
              }};
}

double ScaledInputs::loss(Cases cases, const Tensor& parameters) {
  to_plain(parameters, scratch_);
  return objective_.loss(cases, scratch_);
}

double ScaledInputs::gradient(const Tensor& parameters, const Tensor& gradient, const Tensor& squares) {
  to_plain(parameters, scratch_);
  const double loss = objective_.gradient(scratch_, gradient, squares);
  scale(gradient);
  for (int power = 0; squares && power < 2; ++power) scale(squares);
  return loss;
}

void ScaledInputs::linearize(const Tensor& parameters) {
  to_plain(parameters, linearized_);
  objective_.linearize(linearized_);
}

void ScaledInputs::apply(const Tensor& vector, const Tensor& product) {
  to_plain(vector, scratch_);
  plain_.curvature->apply(scratch_, product);
  scale(product);
}

void ScaledInputs::draw_gradient_noise(const Tensor& /*parameters*/, std::uint64_t seed,
                                       const Tensor& vector) {
  plain_.noise->draw_gradient_noise(linearized_, seed, vector);
  scale(vector);
}

std::optional<double> ScaledInputs::equivalent_squared_loss(const Tensor& /*parameters*/) {
  return plain_.noise->equivalent_squared_loss(linearized_);
}

}  // namespace hf
