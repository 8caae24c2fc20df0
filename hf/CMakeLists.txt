target_sources(hfopt PRIVATE
  core/backend.cpp core/backend_handle.cpp core/comparison.cpp core/cross_check.cpp core/failure.cpp core/group.cpp
  core/host_copy.cpp core/host_threads.cpp core/kernels.cpp core/lowering.cpp core/machine.cpp core/matrix.cpp
  core/mlp_lowering.cpp core/op.cpp core/random.cpp core/selection.cpp core/sensitivity.cpp core/staged_call.cpp
  core/team.cpp core/tensor.cpp core/text.cpp core/tolerance.cpp core/transfer.cpp core/types.cpp core/validate.cpp)

target_sources(hfopt PRIVATE
  solver/archive.cpp solver/check_problem.cpp solver/check_table.cpp solver/conjugate_gradient.cpp solver/damping.cpp
  solver/evidence.cpp solver/first_order.cpp solver/hessian_free.cpp solver/hessian_free_state.cpp
  solver/host_problem.cpp solver/journal.cpp solver/kernels.cpp solver/kronecker_factor.cpp
  solver/kronecker_preconditioner.cpp solver/low_rank_preconditioner.cpp solver/minimize.cpp solver/problem.cpp
  solver/problem_objective.cpp solver/recipe.cpp solver/sequel.cpp solver/shared_objective.cpp solver/step_search.cpp
  solver/summary.cpp solver/validate_options.cpp)

target_sources(hfopt PRIVATE
  net/activation.cpp net/activation_step.cpp net/architecture.cpp net/batch.cpp net/case_reader.cpp net/case_set.cpp
  net/check_derivatives.cpp net/closed_loop.cpp net/connections.cpp net/curvature.cpp net/custom_loss.cpp
  net/evaluate.cpp net/evaluator.cpp net/gauss_newton.cpp net/graph.cpp net/hessian.cpp net/initial_weights.cpp
  net/kernels.cpp net/layer_layout.cpp net/layout.cpp net/loss.cpp net/loss_function.cpp net/loss_head.cpp
  net/memory_need.cpp net/memory_plan.cpp net/network.cpp net/network_objective.cpp net/network_sampler.cpp
  net/predict.cpp net/recurrent_layer.cpp net/resumable.cpp net/sequences.cpp net/shard.cpp net/sweeps.cpp
  net/term_reader.cpp net/trace.cpp net/train.cpp net/training_run.cpp net/validate_architecture.cpp)

target_sources(hfopt PRIVATE
  model/column_facts.cpp model/column_kind.cpp model/columns.cpp model/encoded.cpp model/encoder.cpp
  model/encoding.cpp model/fit.cpp model/measure.cpp model/model.cpp model/preprocessing.cpp model/refit.cpp
  model/series.cpp model/split.cpp model/table.cpp model/table_data.cpp model/table_rows.cpp model/task.cpp
  model/time_column.cpp)

target_sources(hfopt PRIVATE
  io/architecture_json.cpp io/array_file.cpp io/chart.cpp io/header_row.cpp io/history_file.cpp io/idx_file.cpp
  io/input_file.cpp io/mapped_array.cpp io/mapped_file.cpp io/model_file.cpp io/model_json.cpp io/npy_file.cpp
  io/number_format.cpp io/output_file.cpp io/records.cpp io/report.cpp io/safetensors.cpp io/sample.cpp
  io/separator.cpp io/stored_array.cpp io/table_file.cpp io/text_encoding.cpp io/text_layout.cpp io/text_table.cpp
  io/zip_file.cpp)
