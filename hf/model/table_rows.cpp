#include "hf/model/table_rows.hpp"

#include "hf/core/team.hpp"

namespace hf {

Interval TableRows::own() const { return Team::of(group).share_of(rows.count()); }

Encoded TableRows::encode(std::vector<Index> positions) const {
  rows.look_up(positions);
  return encoder.encode(positions);
}

CaseSource TableRows::cases() const {
  static constexpr double nothing = 0;
  const auto shape = [&](Index cols) { return ConstView(&nothing, own().count, cols, 0, 0); };
  return {{.inputs = shape(encoder.input_cols()), .targets = shape(encoder.target_cols()), .group = group},
          [this, first = own().first](std::span<const Index> own_rows) {
            std::vector<Index> positions(own_rows.begin(), own_rows.end());
            for (Index& position : positions) position += first;
            Encoded encoded = encode(std::move(positions));
            return MadeRows{std::move(encoded.inputs), std::move(encoded.targets)};
          }};
}

}  // namespace hf
