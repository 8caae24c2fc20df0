#include "hf/model/equations/solution.hpp"

#include "hf/core/backend/backend_access.hpp"
#include "hf/core/base/require.hpp"
#include "hf/equation/assessment.hpp"
#include "hf/model/encoder.hpp"

namespace hf {
namespace {

Architecture architecture_of(const FieldNet& net) {
  std::vector<Index> widths = net.widths;
  widths.front() += std::ranges::count_if(net.sides, &Side::is_periodic);
  return mlp(widths, net.activation);
}

Variable variable_for(const std::string& name, Index index, const Side& side) {
  const auto [centre, half_width, is_periodic] = side;
  Variable variable{name, index, centre, is_periodic ? 0 : half_width};
  variable.low = centre - half_width;
  variable.high = centre + half_width;
  if (is_periodic)
    variable.features = {{Feature::Kind::sine, 2 * half_width}, {Feature::Kind::cosine, 2 * half_width}};
  return variable;
}

}  // namespace

FieldNet field_net_of(const Model& model) {
  const Preprocessing& preprocessing = ModelAccess::preprocessing(model);
  require(!preprocessing.equations.empty(), "`derivatives` is for a model that solves equations");
  std::vector<Side> sides;
  std::vector<Scaling> fields, unknowns;
  std::vector<Index> hidden;
  for (const Variable& input : preprocessing.inputs) {
    const bool is_periodic = !input.features.empty();
    sides.push_back(
        {input.mean, is_periodic ? input.features.front().constant / 2 : input.scale, is_periodic});
  }
  for (const Variable& target : preprocessing.targets) fields.push_back({target.mean, target.scale});
  for (const NamedNumber& unknown : preprocessing.unknowns) unknowns.push_back({unknown.value, 1});
  const Architecture& architecture = model.network().architecture();
  for (const Layer& layer : std::span(architecture.layers).first(architecture.layers.size() - 1))
    hidden.push_back(layer.width);
  FieldNet net(sides, hidden, architecture.layers.front().activation, fields, unknowns);
  require(architecture_of(net) == architecture, "this model no longer has the net that solved its equations");
  require_smooth(net.activation);
  const std::vector<double> flat = model.network().parameters();
  for (std::size_t k = 0; const std::optional<Index> place : places_of_parameters(net)) {
    if (place) net.parameters[*place] = flat[k];
    ++k;
  }
  return net;
}

std::vector<std::optional<Index>> places_of_parameters(const FieldNet& net) {
  std::vector<std::optional<Index>> places;
  const std::vector<WeightMatrix> matrices = net.matrices();
  for (Index k = 0; k < net.layers(); ++k) {
    const WeightMatrix& matrix = matrices[k];
    for (Index row = 0; row < matrix.rows; ++row) {
      Index next = matrix.first + row * matrix.stride;
      for (std::size_t source = 0; source < (k == 0 ? net.sides.size() : matrix.cols - 1); ++source) {
        if (k == 0 && net.sides[source].is_periodic) places.insert(places.end(), {std::nullopt, next++});
        places.emplace_back(next++);
      }
    }
    for (Index row = 1; row <= matrix.rows; ++row)
      places.emplace_back(matrix.first + row * matrix.stride - 1);
  }
  return places;
}

Model model_of(const BackendHandle& backend, const System& system, const FieldNet& net) {
  Preprocessing preprocessing{{}, {}, 0, true};
  for (std::size_t k = 0; const Side& side : net.sides)
    preprocessing.inputs.push_back(
        variable_for(system.names.variables[k++], preprocessing.table_columns++, side));
  for (std::size_t k = 0; const auto& [offset, scale] : net.fields)
    preprocessing.targets.push_back({system.fields[k++], preprocessing.table_columns++, offset, scale});
  for (const Requirement& condition : system.conditions)
    preprocessing.equations.push_back(condition.equation + ", " + condition.place);
  for (std::size_t k = 0; k < net.unknowns.size(); ++k) {
    const auto [offset, scale] = net.unknowns[k];
    preprocessing.unknowns.push_back(
        {system.unknowns[k].name, offset + scale * net.parameters[net.first_unknown() + k]});
  }
  std::vector<double> flat;
  for (const std::optional<Index> place : places_of_parameters(net))
    flat.push_back(place ? net.parameters[*place] : 0);
  Network network(backend, architecture_of(net), {.dtype = DType::f64});
  network.set_parameters(flat);
  return ModelAccess::assemble(std::move(preprocessing), std::move(network));
}

// A missing cell counts as the middle of its range, as it does for the fields.
void add_derivatives(const Model& model, const TableData& table, const std::vector<std::string>& expressions,
                     TableData& answers) {
  const FieldNet net = field_net_of(model);
  const Preprocessing& preprocessing = ModelAccess::preprocessing(model);
  Expressions all(static_cast<int>(net.sides.size()));
  Names names;
  for (int k = 0; const Variable& input : preprocessing.inputs)
    names.meanings[names.variables.emplace_back(input.name)] = all.column(k++);
  for (int k = 0; const Variable& field : preprocessing.targets)
    names.meanings[field.name] = all.field(k++, {});
  for (const auto& [name, value] : preprocessing.unknowns) names.meanings[name] = all.number(value);

  const std::vector<Index> cols = Encoder(model, table, Targets::unneeded, Notices::none).roles().inputs;
  Matrix points(table.rows(), std::ssize(cols));
  for (Index row = 0; row < points.rows(); ++row) {
    for (Index k = 0; k < points.cols(); ++k) {
      const double number = table.columns[cols[k]].number(row);
      points(row, k) = std::isnan(number) ? net.sides[k].centre : number;
    }
  }
  for (const std::string& text : expressions) {
    Column column = Column::named(text, std::ssize(answers.columns));
    column.numbers = values_at(BackendAccess::backend(model.network().backend()), net, all,
                               parse_expression(text, names, all), points);
    answers.columns.push_back(std::move(column));
  }
}

}  // namespace hf
