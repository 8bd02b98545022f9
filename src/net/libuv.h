/* libuv brings in the system's MIN and MAX, which may replace ours but not the other way round. */
#pragma once

#include "base/compiler.h"

#include <uv.h>
