// Messages as dictionaries, found by their descriptors.
#pragma once

#include <google/protobuf/message.h>
#include <pybind11/pybind11.h>

namespace tensorops::python {

// None leaves a field unset, and an enum is its short name. Raises TypeError or ValueError, naming
// the field.
void FillMessage(pybind11::handle fields, google::protobuf::Message& message);

// For messages with no maps. A Duration becomes seconds, and a field that can be unset may be None.
pybind11::object FromMessage(const google::protobuf::Message& message);

}  // namespace tensorops::python
