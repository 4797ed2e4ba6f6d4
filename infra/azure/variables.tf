variable "name" {
  description = "Starts the name of every resource, and names their resource group."
  type        = string
  default     = "lakewright"

  validation {
    condition     = can(regex("^[a-z][a-z0-9-]{0,22}[a-z0-9]$", var.name))
    error_message = "Use 2 to 24 of a to z, 0 to 9 and -, starting with a letter."
  }
}

variable "location" {
  description = "A region that `az functionapp list-flexconsumption-locations` lists."
  type        = string
}

variable "packages" {
  description = "The folder that `make package` filled for Azure. The Azure CLI uploads from it. With null, you deploy the code yourself."
  type        = string
}

variable "tags" {
  description = "Tags for every resource that takes them."
  type        = map(string)
  default     = {}
}

# Storage

variable "storage_account" {
  description = "An existing account with a hierarchical namespace, which has both containers. Without it, one is made. Its `system_topic` means the same as the variable of that name."
  type = object({
    name           = string
    resource_group = string
    system_topic   = optional(string)
  })
  default = null
}

variable "system_topic" {
  description = "The name of the account's Event Grid system topic, if something else has made it. An account has only one, and Defender for Storage may make it even for a new account. It needs a system-assigned identity."
  type        = string
  default     = null

  validation {
    condition     = var.system_topic == null || try(coalesce(var.storage_account.system_topic), var.system_topic) == var.system_topic
    error_message = "storage_account.system_topic names another topic, and an account has only one."
  }
}

variable "replication" {
  description = "The redundancy of a new account. Not every region has zones."
  type        = string
  default     = "LRS"

  validation {
    condition     = contains(["LRS", "ZRS", "GRS", "GZRS"], var.replication)
    error_message = "Use LRS, ZRS, GRS or GZRS."
  }
}

variable "lake_container" {
  description = "The container for the tables."
  type        = string
  default     = "lake"
}

variable "lake_prefix" {
  description = "The lake's folder in its container."
  type        = string
  default     = ""

  validation {
    condition     = can(regex("^([A-Za-z0-9_=-][A-Za-z0-9_.=-]*(/[A-Za-z0-9_=-][A-Za-z0-9_.=-]*)*)?$", var.lake_prefix))
    error_message = "Use letters, digits and _.=- between slashes, with no slash at either end."
  }
}

variable "landing_container" {
  description = "The container for change files."
  type        = string
  default     = "landing"
}

variable "landing_prefix" {
  description = "The landing zone's folder in its container."
  type        = string
  default     = ""

  validation {
    condition     = can(regex("^([A-Za-z0-9_=-][A-Za-z0-9_.=-]*(/[A-Za-z0-9_=-][A-Za-z0-9_.=-]*)*)?$", var.landing_prefix))
    error_message = "Use letters, digits and _.=- between slashes, with no slash at either end."
  }

  validation {
    condition = var.landing_container != var.lake_container || !(
      startswith(trimprefix("${var.lake_prefix}/", "/"), trimprefix("${var.landing_prefix}/", "/")) ||
      startswith(trimprefix("${var.landing_prefix}/", "/"), trimprefix("${var.lake_prefix}/", "/"))
    )
    error_message = "In one container, the lake and the landing zone each need a prefix, and neither may hold the other."
  }
}

variable "noncurrent_days" {
  description = "How long a new account keeps an object that was deleted."
  type        = number
  default     = 7

  validation {
    condition     = var.noncurrent_days >= 1 && var.noncurrent_days <= 365
    error_message = "Use 1 to 365."
  }
}

variable "landing_retention" {
  description = "Delete landing files that were applied longer ago than this, such as \"30d\". A file that waits, is refused or is skipped stays. `reload` and `restore --replay` then refuse. Without it, all files stay."
  type        = string
  default     = null

  validation {
    condition     = var.landing_retention == null || can(regex("^([0-9]+ *[A-Za-z]+ *)+$", var.landing_retention))
    error_message = "Give a duration with its unit, such as \"30d\"."
  }

  validation {
    condition     = var.landing_retention == null || var.landing_expiry_days == null
    error_message = "Remove landing_expiry_days: its rule would still delete files that were never applied."
  }
}

variable "landing_quiet_period" {
  description = "How long a landing file must stay unchanged before it counts as whole, such as \"1m\". Without it, 15 seconds."
  type        = string
  default     = null

  validation {
    condition     = var.landing_quiet_period == null || can(regex("^([0-9]+ *[A-Za-z]+ *)+$", var.landing_quiet_period))
    error_message = "Give a duration with its unit, such as \"1m\"."
  }
}

variable "landing_expiry_days" {
  description = "Use landing_retention instead. This deletes landing files by age alone, which is unsafe: the files that wait behind a refused one are lost before they are applied, and `reload` rebuilds a table from what is left."
  type        = number
  default     = null

  validation {
    condition     = var.landing_expiry_days == null || var.storage_account == null
    error_message = "The module leaves an existing account's lifecycle rules alone: add the rule there."
  }
}

# Tables

variable "retention" {
  description = "How long a superseded version stays readable."
  type        = string
  default     = "7d"
}

variable "orphan_min_age" {
  description = "orphan-sweep leaves younger files."
  type        = string
  default     = "3d"
}

variable "table_defaults" {
  description = "Settings of every table, as in a _table.toml: { deletes = \"soft\" }."
  type        = any
  default     = {}
}

variable "tables" {
  description = "Settings by table: { \"shop.orders\" = { key = [\"id\"] } }."
  type        = any
  default     = {}
}

# Catalogs

variable "rest_catalog" {
  description = "Serve the Iceberg REST catalog at a public URL. It answers only clients that you create."
  type        = bool
  default     = true
}

variable "status_page" {
  description = "Have the REST catalog's URL serve the status page and /metrics to its clients too. Its function may then read the landing zone."
  type        = bool
  default     = false
}

variable "unity" {
  description = "Keep each table in Unity Catalog. `secret` names a secret in the module's vault: an access token or, with `client_id`, an OAuth secret."
  type = object({
    host      = string
    catalog   = string
    secret    = string
    client_id = optional(string)
    warehouse = optional(string)
  })
  default = null

  validation {
    condition     = var.unity == null || can(regex("^[A-Za-z0-9-]{1,30}$", var.unity.secret))
    error_message = "Give the name of a secret in Key Vault, of up to 30 characters, never the secret itself."
  }
}

# Running

variable "memory_mb" {
  description = "The memory of an instance that handles rows: 2048 with one core, or 4096 with two."
  type        = number
  default     = 4096

  validation {
    condition     = contains([2048, 4096], var.memory_mb)
    error_message = "Use 2048 or 4096."
  }
}

variable "steps_per_instance" {
  description = "How many steps share an instance's memory, and its 0.8 GB of disk."
  type        = number
  default     = 2

  validation {
    condition     = contains([1, 2, 3, 4], var.steps_per_instance)
    error_message = "Use 1 to 4."
  }
}

variable "max_instances" {
  description = "How far each app scales out."
  type        = number
  default     = 40
}

variable "batch_window_seconds" {
  description = "How long events gather before they wake their tables."
  type        = number
  default     = 30

  validation {
    condition     = contains(range(1, 301), var.batch_window_seconds)
    error_message = "Use 1 to 300."
  }
}

variable "catch_up_minutes" {
  description = "How often every table is woken, in case an event was lost. From 60 on, it is rounded down to hours."
  type        = number
  default     = 60

  validation {
    condition     = contains(range(2, 721), var.catch_up_minutes)
    error_message = "Use 2 to 720."
  }
}

variable "maintenance_hour" {
  description = "The hour, in UTC, of daily maintenance. The sweep starts three hours later."
  type        = number
  default     = 2

  validation {
    condition     = contains(range(21), var.maintenance_hour)
    error_message = "Use 0 to 20."
  }
}

variable "log_retention_days" {
  description = "How long logs are kept: 30 to 730."
  type        = number
  default     = 30
}

variable "lag_alarm_minutes" {
  description = "Alarm when a landing file has waited this long."
  type        = number
  default     = 30
}

variable "alarm_actions" {
  description = "The ids of the action groups that each alert notifies."
  type        = list(string)
  default     = []
}
