// For programs that use tensorops: RETURN_IF_ERROR, ASSIGN_OR_RETURN and the other status helpers.
#pragma once

#include "core/base/status.h"  // IWYU pragma: export
