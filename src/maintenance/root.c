#include "maintenance/root.h"

#include "catalog/edit.h"
#include "maintenance/directory.h"

struct resetting {
    struct catalog_job job;
    const struct password_hash *password;
    struct root_reset *out;
};

static enum hr_status plan_reset(struct catalog_job *job, struct txn *txn, struct hr_error *err)
{
    const struct resetting *resetting = CONTAINER_OF(job, struct resetting, job);
    const struct user *root = state_user(txn->state, (struct reference){.id = ROOT_USER_ID});
    resetting->out->token_count = map_count(&root->tokens);
    if (!buffer_assign(&resetting->out->name, root->item.name))
        return error_no_memory(err);
    edit_set_password(txn, root, resetting->password);
    edit_close_sessions_of(txn, root);
    return HR_OK;
}

enum hr_status root_reset_password(struct disk *disk, const struct logger *logger,
                                   const struct password_hash *password, struct root_reset *out,
                                   struct hr_error *err)
{
    *out = (struct root_reset){0};
    struct resetting resetting = {{.plan = plan_reset, .err = err}, password, out};
    struct catalog *catalog = NULL;
    enum hr_status status = directory_open_catalog(disk, logger, &catalog, err);
    if (status == HR_OK)
        status = catalog_run(catalog, &resetting.job);
    catalog_close(catalog);
    return status;
}
