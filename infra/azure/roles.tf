locals {
  roles = merge(
    {
      steps_lake    = { app = "steps", role = "Storage Blob Data Contributor", scope = local.container_ids.lake }
      steps_landing = { app = "steps", role = "Storage Blob Data Reader", scope = local.container_ids.landing }
      steps_secrets = { app = "steps", role = "Key Vault Secrets User", scope = azurerm_key_vault.app["steps"].id }
      steps_host    = { app = "steps", role = "Storage Blob Data Owner", scope = azurerm_storage_account.app["steps"].id }
      steps_queues  = { app = "steps", role = "Storage Queue Data Contributor", scope = azurerm_storage_account.app["steps"].id }
      steps_history = { app = "steps", role = "Storage Table Data Contributor", scope = azurerm_storage_account.app["steps"].id }
    },
    # No smaller built-in role may delete. In a shared container steps_lake is this very assignment,
    # and Azure refuses a second.
    var.landing_retention != null && var.landing_container != var.lake_container ? {
      steps_landing_expiry = { app = "steps", role = "Storage Blob Data Contributor", scope = local.container_ids.landing }
    } : {},
    var.rest_catalog ? {
      # A SAS that the catalog vends can do no more than the catalog may.
      catalog_lake    = { app = "catalog", role = "Storage Blob Data Reader", scope = local.container_ids.lake }
      catalog_vending = { app = "catalog", role = "Storage Blob Delegator", scope = local.account.id }
      catalog_secrets = { app = "catalog", role = "Key Vault Secrets User", scope = azurerm_key_vault.app["catalog"].id }
      catalog_host    = { app = "catalog", role = "Storage Blob Data Owner", scope = azurerm_storage_account.app["catalog"].id }
    } : {},
    # The status page finds what blocks a table as `status` does. In a shared container, catalog_lake
    # is the first of these already.
    var.rest_catalog && var.status_page && var.landing_container != var.lake_container ? {
      catalog_landing = { app = "catalog", role = "Storage Blob Data Reader", scope = local.container_ids.landing }
    } : {},
    var.rest_catalog && var.status_page ? {
      catalog_step_secrets = { app = "catalog", role = "Key Vault Secrets User", scope = azurerm_key_vault.app["steps"].id }
    } : {},
  )
}

resource "azurerm_role_assignment" "app" {
  for_each             = local.roles
  scope                = each.value.scope
  role_definition_name = each.value.role
  principal_id         = azurerm_user_assigned_identity.app[each.value.app].principal_id
  principal_type       = "ServicePrincipal"
}

# Owning a subscription gives no access to data, and whoever applies goes on to store secrets,
# create clients and drop a first file.
resource "azurerm_role_assignment" "deployer_files" {
  for_each             = toset(values(local.containers))
  scope                = "${local.account.id}/blobServices/default/containers/${each.key}"
  role_definition_name = "Storage Blob Data Contributor"
  principal_id         = data.azurerm_client_config.current.object_id
}

resource "azurerm_role_assignment" "deployer_secrets" {
  for_each             = local.apps
  scope                = azurerm_key_vault.app[each.key].id
  role_definition_name = "Key Vault Secrets Officer"
  principal_id         = data.azurerm_client_config.current.object_id
}
