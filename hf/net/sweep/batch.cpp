#include "hf/net/sweep/batch.hpp"

namespace hf {

Rows Rows::slice(Interval chunk) const {
  Rows part{inputs.slice(chunk), targets};
  for (TargetRows& term : part.targets) {
    for (Tensor* all : {&term.values, &term.weights, &term.scales})
      *all = all->slice_rows(chunk.first, chunk.count);
  }
  return part;
}

Index BatchForm::case_bytes() const {
  Index bytes = 0;
  for (const auto& [dtype, cols, rows] : parts)
    bytes += rows * padded_stride(cols, dtype) * element_size(dtype);
  return bytes;
}

Batch::Batch(Backend& backend, const BatchForm& form, Index cases) : form_(&form), capacity_(cases) {
  for (const auto& [dtype, cols, rows] : form.parts)
    parts_.push_back(cols > 0 ? Buffer(backend, dtype, cases * rows, cols) : Buffer());
}

std::vector<Tensor> Batch::parts(Interval cases) const {
  std::vector<Tensor> slices;
  slices.reserve(parts_.size());
  for (std::size_t k = 0; k < parts_.size(); ++k) {
    const Index rows = form_->parts[k].rows_of_case;
    slices.push_back(parts_[k].slice_rows(cases.first * rows, cases.count * rows));
  }
  return slices;
}

Rows Batch::rows(Index cases) const {
  using Form = BatchForm;
  const std::vector<Tensor> all = parts({0, cases});
  Rows rows{{all[Form::inputs], form_->steps(), all[Form::lengths], all[Form::states], form_->plant.get()},
            {}};
  for (std::size_t k = 0; k < form_->has_gaps.size(); ++k)
    rows.targets.push_back(
        {all[Form::values(k)], all[Form::weights(k)], all[Form::scales(k)], form_->has_gaps[k]});
  return rows;
}

}  // namespace hf
