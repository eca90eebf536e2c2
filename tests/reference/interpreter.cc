#include "tests/reference/interpreter.h"

#include <string>
#include <utility>

#include "tests/reference/operations.h"

namespace tensorops::reference {

std::optional<Trace> Interpret(const Program& program, Values values) {
  Trace trace{.values = std::move(values)};
  for (const Step& step : program.steps) {
    Results results = std::visit(
        [&](const auto& op) -> Results { return Evaluate(op, trace.values); }, step.operation);
    if (!results) return std::nullopt;
    if (const auto* append = std::get_if<Append>(&step.operation)) {
      trace.first_rows.push_back(trace.values.at(append->operand).shape[0]);
    }
    trace.outputs.clear();
    for (size_t i = 0; i < results->size(); ++i) {
      const Name unnamed = "result" + (results->size() > 1 ? std::to_string(i) : "");
      const Name& name = step.results.empty() ? unnamed : step.results[i];
      if (!IsStored(name)) trace.outputs.push_back(name);
      trace.result_types.push_back((*results)[i].type());
      trace.values[name] = std::move((*results)[i]);
    }
  }
  if (!program.outputs.empty()) trace.outputs = program.outputs;
  return trace;
}

}  // namespace tensorops::reference
