#include "hf/net/memory_need.hpp"

#include <fmt/core.h>

#include "hf/core/memory_limit.hpp"

namespace hf {
namespace {

void require_numbers_fit(const Backend& backend, const Layout& layout, double numbers, std::string_view what,
                         std::string_view remedy) {
  require_memory(numbers * static_cast<double>(element_size(layout.dtype())), backend.info().memory,
                 backend.info().device, what, remedy);
}

}  // namespace

void require_room_for_net(const Backend& backend, const Layout& layout) {
  const auto parameters = static_cast<double>(layout.flat_size());
  const std::string what = fmt::format("a net of {} parameters", layout.flat_size());
  require_numbers_fit(backend, layout, parameters, what, "use narrower layers");
  require_host_memory(parameters * sizeof(double), what, "use narrower layers");  // For the flat vector.
}

void require_room_to_train(const Backend& backend, const Layout& layout, const TrainOptions& options) {
  const bool is_first_order = options.method == Method::adam || options.method == Method::sgd;
  const double vectors = is_first_order ? 4 : options.preconditioner == Preconditioner::none ? 8 : 12;
  require_numbers_fit(backend, layout, vectors * static_cast<double>(layout.flat_size()),
                      fmt::format("training {} parameters", layout.flat_size()), "use narrower layers");
}

}  // namespace hf
