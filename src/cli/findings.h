/* What `headrace check` has found, in words and as JSON. `repairs` is the check's. */
#pragma once

#include "command/command.h"
#include "command/document.h"
#include "maintenance/check.h"

/* False for what a server puts right by itself, at no loss. */
bool finding_is_damage(const struct finding *finding);

bool finding_is_repaired(const struct finding *finding, bool repairs);

/* As one line of standard output. */
void finding_print(const struct call *call, const struct finding *finding, bool repairs);

struct json_object *finding_document(const struct finding *finding, bool repairs);
