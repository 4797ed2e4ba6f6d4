locals {
  catch_up_schedule = (
    var.catch_up_minutes < 60 ? "0 */${var.catch_up_minutes} * * * *" : "0 0 */${floor(var.catch_up_minutes / 60)} * * *"
  )

  # Those that are not set are left out. An upgrade changes the settings before the code, and the
  # code refuses a name that it does not know.
  landing_settings = {
    for name, value in { landing_retention = var.landing_retention, landing_quiet_period = var.landing_quiet_period } :
    name => value if value != null
  }

  # The steps write this into lake.toml before they wake a table.
  configuration = merge(local.landing_settings, {
    landing        = local.landing_url
    retention      = var.retention
    table_defaults = var.table_defaults
    tables         = var.tables
    catalogs = {
      unity = var.unity == null ? null : {
        host          = var.unity.host
        catalog       = var.unity.catalog
        warehouse     = var.unity.warehouse
        client_id     = var.unity.client_id
        token         = var.unity.client_id == null ? local.unity_secret : null
        client_secret = var.unity.client_id == null ? null : local.unity_secret
      }
    }
  })
  unity_secret = var.unity == null ? null : "${azurerm_key_vault.app["steps"].vault_uri}secrets/${var.unity.secret}"

  own_settings = {
    steps = {
      LAKEWRIGHT_CONFIGURATION        = jsonencode(local.configuration)
      LAKEWRIGHT_MEMORY_MB            = var.memory_mb
      LAKEWRIGHT_STEPS_PER_INSTANCE   = var.steps_per_instance
      LAKEWRIGHT_ORPHAN_MIN_AGE       = var.orphan_min_age
      LAKEWRIGHT_BATCH_WINDOW_SECONDS = var.batch_window_seconds
      LAKEWRIGHT_CATCH_UP_SCHEDULE    = local.catch_up_schedule
      LAKEWRIGHT_DAILY_SCHEDULE       = "0 0 ${var.maintenance_hour} * * *"
      LAKEWRIGHT_SWEEP_SCHEDULE       = "0 0 ${var.maintenance_hour + 3} * * 6"

      # Each instance obeys this. The scale controller sees only host.json, which has the default.
      AzureFunctionsJobHost__extensions__durableTask__maxConcurrentActivityFunctions = var.steps_per_instance

      # The queue trigger would take the empty AzureWebJobsStorage for a connection string.
      LandingEvents__credential      = "managedidentity"
      LandingEvents__clientId        = azurerm_user_assigned_identity.app["steps"].client_id
      LandingEvents__queueServiceUri = trimsuffix(azurerm_storage_account.app["steps"].primary_queue_endpoint, "/")
    }
    catalog = {
      LAKEWRIGHT_SIGNING_KEY_REF = one(azurerm_key_vault_secret.signing_key[*].versionless_id)
      LAKEWRIGHT_STATUS_PAGE     = tostring(var.status_page)
    }
  }
}

resource "azurerm_user_assigned_identity" "app" {
  for_each            = local.apps
  name                = "${var.name}-${each.key}"
  resource_group_name = azurerm_resource_group.this.name
  location            = var.location
  tags                = var.tags
}

# The host's own state, the package, and for the steps the events and Durable's history.
resource "azurerm_storage_account" "app" {
  #checkov:skip=CKV_AZURE_59:Event Grid and the apps come over the public endpoint, with Entra ID alone.
  #checkov:skip=CKV2_AZURE_33:A private endpoint needs a network, which the module does not make.
  #checkov:skip=CKV_AZURE_206:All of it can be made again, and not every region has zones.
  #checkov:skip=CKV_AZURE_33:Durable polls its queues every few seconds, and each poll would be logged.
  #checkov:skip=CKV2_AZURE_1:It holds names and counts, never rows.
  for_each                        = local.apps
  name                            = "${local.stem}${each.value}"
  resource_group_name             = azurerm_resource_group.this.name
  location                        = var.location
  account_tier                    = "Standard"
  account_replication_type        = "LRS"
  min_tls_version                 = "TLS1_2"
  shared_access_key_enabled       = false
  default_to_oauth_authentication = true
  allow_nested_items_to_be_public = false
  local_user_enabled              = false
  tags                            = var.tags

  blob_properties {
    delete_retention_policy {
      days = 1
    }
  }
}

resource "azurerm_storage_container" "package" {
  #checkov:skip=CKV2_AZURE_21:Only the platform reads the package.
  for_each              = local.apps
  name                  = "package"
  storage_account_id    = azurerm_storage_account.app[each.key].id
  container_access_type = "private"
}

resource "azurerm_service_plan" "app" {
  #checkov:skip=CKV_AZURE_212:Flex Consumption scales from zero.
  #checkov:skip=CKV_AZURE_225:Zone redundancy keeps two instances running, and billed, at all times.
  for_each            = local.apps
  name                = "${var.name}-${each.key}"
  resource_group_name = azurerm_resource_group.this.name
  location            = var.location
  os_type             = "Linux"
  sku_name            = "FC1"
  tags                = var.tags
}

resource "azurerm_function_app_flex_consumption" "app" {
  for_each            = local.apps
  name                = "${local.stem}-${each.key}"
  resource_group_name = azurerm_resource_group.this.name
  location            = var.location
  service_plan_id     = azurerm_service_plan.app[each.key].id
  tags                = var.tags

  runtime_name           = each.key == "steps" ? "python" : "custom"
  runtime_version        = each.key == "steps" ? "3.11" : "1.0"
  instance_memory_in_mb  = each.key == "steps" ? var.memory_mb : 2048
  maximum_instance_count = var.max_instances

  storage_container_type            = "blobContainer"
  storage_container_endpoint        = "${azurerm_storage_account.app[each.key].primary_blob_endpoint}${azurerm_storage_container.package[each.key].name}"
  storage_authentication_type       = "UserAssignedIdentity"
  storage_user_assigned_identity_id = azurerm_user_assigned_identity.app[each.key].id

  https_only                                     = true
  webdeploy_publish_basic_authentication_enabled = false

  identity {
    type         = "UserAssigned"
    identity_ids = [azurerm_user_assigned_identity.app[each.key].id]
  }

  site_config {
    minimum_tls_version                    = "1.2"
    application_insights_connection_string = azurerm_application_insights.this.connection_string
  }

  app_settings = merge(local.own_settings[each.key], {
    LAKEWRIGHT_LAKE = local.lake_url
    AZURE_CLIENT_ID = azurerm_user_assigned_identity.app[each.key].client_id

    # Unless it is given, the provider writes a connection string with no key, which the host prefers.
    # The provider never reads it back, so every plan shows it as new. `ignore_changes` would let
    # that connection string in again: https://github.com/hashicorp/terraform-provider-azurerm/issues/30732
    AzureWebJobsStorage                  = ""
    AzureWebJobsStorage__credential      = "managedidentity"
    AzureWebJobsStorage__clientId        = azurerm_user_assigned_identity.app[each.key].client_id
    AzureWebJobsStorage__blobServiceUri  = trimsuffix(azurerm_storage_account.app[each.key].primary_blob_endpoint, "/")
    AzureWebJobsStorage__queueServiceUri = trimsuffix(azurerm_storage_account.app[each.key].primary_queue_endpoint, "/")
    AzureWebJobsStorage__tableServiceUri = trimsuffix(azurerm_storage_account.app[each.key].primary_table_endpoint, "/")
  })

  depends_on = [azurerm_role_assignment.app]

  lifecycle {
    precondition {
      condition     = local.account.is_hns_enabled
      error_message = "The account needs a hierarchical namespace: without one, a client's SAS cannot be kept to one table."
    }
  }
}

# The provider's own upload needs basic authentication.
resource "terraform_data" "code" {
  for_each = var.packages == null ? {} : local.apps

  triggers_replace = [azurerm_function_app_flex_consumption.app[each.key].id, filesha256("${var.packages}/${each.key}.zip")]

  provisioner "local-exec" {
    command     = "az functionapp deployment source config-zip --ids \"$APP\" --src \"$ZIP\" --build-remote false"
    environment = { APP = azurerm_function_app_flex_consumption.app[each.key].id, ZIP = "${var.packages}/${each.key}.zip" }
  }
}
