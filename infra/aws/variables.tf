variable "name" {
  description = "Starts the name of every resource."
  type        = string
  default     = "lakewright"

  validation {
    condition     = can(regex("^[a-z][a-z0-9-]{0,22}[a-z0-9]$", var.name))
    error_message = "Use 2 to 24 of a to z, 0 to 9 and -, starting with a letter."
  }
}

variable "packages" {
  description = "The folder that `make package` filled for this architecture."
  type        = string
}

variable "architecture" {
  description = "x86_64 or arm64."
  type        = string
  default     = "x86_64"

  validation {
    condition     = contains(["x86_64", "arm64"], var.architecture)
    error_message = "Use x86_64 or arm64."
  }
}

variable "tags" {
  description = "Tags for every resource that takes them."
  type        = map(string)
  default     = {}
}

# Storage

variable "lake_bucket" {
  description = "An existing bucket for the tables. Without it, one is made."
  type        = string
  default     = null
}

variable "create_lake_bucket" {
  description = "Set this to false if lake_bucket is unknown until the apply, as for a bucket made in the same root. Without it, a bucket is made when lake_bucket is null."
  type        = bool
  default     = null

  validation {
    condition     = var.create_lake_bucket == null || var.create_lake_bucket == (var.lake_bucket == null)
    error_message = "With false, give lake_bucket. With true, leave it out."
  }
}

variable "lake_prefix" {
  description = "The lake's folder in its bucket."
  type        = string
  default     = ""

  validation {
    condition     = can(regex("^([A-Za-z0-9_=-][A-Za-z0-9_.=-]*(/[A-Za-z0-9_=-][A-Za-z0-9_.=-]*)*)?$", var.lake_prefix))
    error_message = "Use letters, digits and _.=- between slashes, with no slash at either end."
  }
}

variable "landing_bucket" {
  description = "An existing bucket for change files, in this region. Without it, one is made."
  type        = string
  default     = null
}

variable "create_landing_bucket" {
  description = "Set this to false if landing_bucket is unknown until the apply, as for a bucket made in the same root. Without it, a bucket is made when landing_bucket is null."
  type        = bool
  default     = null

  validation {
    condition     = var.create_landing_bucket == null || var.create_landing_bucket == (var.landing_bucket == null)
    error_message = "With false, give landing_bucket. With true, leave it out."
  }
}

variable "landing_prefix" {
  description = "The landing zone's folder in its bucket."
  type        = string
  default     = ""

  validation {
    condition     = can(regex("^([A-Za-z0-9_=-][A-Za-z0-9_.=-]*(/[A-Za-z0-9_=-][A-Za-z0-9_.=-]*)*)?$", var.landing_prefix))
    error_message = "Use letters, digits and _.=- between slashes, with no slash at either end."
  }

  validation {
    condition = var.landing_bucket == null || var.landing_bucket != var.lake_bucket || !(
      startswith(trimprefix("${var.lake_prefix}/", "/"), trimprefix("${var.landing_prefix}/", "/")) ||
      startswith(trimprefix("${var.landing_prefix}/", "/"), trimprefix("${var.lake_prefix}/", "/"))
    )
    error_message = "In one bucket, the lake and the landing zone each need a prefix, and neither may hold the other."
  }
}

variable "replace_bucket_notifications" {
  description = "Switch on an existing landing bucket's events to EventBridge. This replaces all its other notifications."
  type        = bool
  default     = false
}

variable "kms_key_arn" {
  description = "A key of your own for the lake, a new landing bucket and the signing key. The module never makes one, so that it cannot destroy one."
  type        = string
  default     = null
}

variable "decrypt_key_arns" {
  description = "Other keys that encrypt landing files or secrets."
  type        = list(string)
  default     = []
}

variable "noncurrent_days" {
  description = "How long a new bucket keeps an object that was deleted or overwritten."
  type        = number
  default     = 7
}

variable "landing_retention" {
  description = "Have expire delete landing files that were applied longer ago than this, such as \"30d\". It keeps each file that waits, is refused or is skipped. `reload` and `restore --replay` refuse once they would need a deleted file. Without it, the files stay."
  type        = string
  default     = null
}

variable "landing_expiry_days" {
  description = "Unsafe: use landing_retention. A lifecycle rule deletes landing files at this age, applied or not, so a table that is blocked for that long loses changes."
  type        = number
  default     = null

  validation {
    condition     = var.landing_expiry_days == null || var.landing_bucket == null
    error_message = "The module leaves an existing bucket's lifecycle rules alone: add the rule there."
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

variable "glue" {
  description = "Keep each table in AWS Glue. {} switches it on. `prefix` goes in front of a schema's name to make its database's. `kms_key_arn` is the key of an encrypted Data Catalog."
  type        = object({ prefix = optional(string, ""), kms_key_arn = optional(string) })
  default     = null
}

variable "unity" {
  description = "Keep each table in Unity Catalog. `secret` is the ARN of an access token or, with `client_id`, of an OAuth secret."
  type = object({
    host      = string
    catalog   = string
    secret    = string
    client_id = optional(string)
    warehouse = optional(string)
  })
  default = null

  validation {
    condition     = var.unity == null || can(regex("^arn:[^:]+:secretsmanager:", var.unity.secret))
    error_message = "Give the ARN of a secret in Secrets Manager, never the secret itself."
  }
}

variable "secret_arns" {
  description = "Other secrets that tables' settings name, such as a source's decryption keys."
  type        = list(string)
  default     = []
}

# Running

variable "memory_mb" {
  description = "The memory of each function that handles rows. It also buys cores: one for each 1,769 MB."
  type        = number
  default     = 3008

  validation {
    condition     = var.memory_mb >= 1024 && var.memory_mb <= 10240
    error_message = "Use 1024 to 10240."
  }
}

variable "disk_mb" {
  description = "The scratch disk of each function that handles rows."
  type        = number
  default     = 10240
}

variable "map_concurrency" {
  description = "The most function calls that one sync, or one run of maintenance, makes at once. Keep it below the account's Lambda concurrency."
  type        = number
  default     = 200

  validation {
    condition     = var.map_concurrency >= 1 && var.map_concurrency <= 10000 && floor(var.map_concurrency) == var.map_concurrency
    error_message = "Use a whole number from 1 to 10000."
  }
}

variable "reserved_concurrency" {
  description = "Lambda concurrency to reserve, by function: { catalog = 20 }. It is also the most that the function gets. AWS keeps 100 of the account's unreserved."
  type        = map(number)
  default     = {}

  validation {
    condition     = length(setsubtract(keys(var.reserved_concurrency), local.functions)) == 0
    error_message = "Name only this deployment's functions: ${join(", ", local.functions)}."
  }

  validation {
    condition     = alltrue([for calls in values(var.reserved_concurrency) : calls >= 1 && floor(calls) == calls])
    error_message = "Use whole numbers from 1. With 0, Lambda would refuse every call."
  }

  validation {
    condition     = lookup(var.reserved_concurrency, "merge-file", var.map_concurrency) >= var.map_concurrency
    error_message = "One large batch would throttle itself: reserve at least map_concurrency for merge-file, or lower map_concurrency."
  }
}

variable "batch_window_seconds" {
  description = "How long events gather before they wake their tables."
  type        = number
  default     = 30

  validation {
    condition     = var.batch_window_seconds >= 1 && var.batch_window_seconds <= 300
    error_message = "Use 1 to 300."
  }
}

variable "catch_up_minutes" {
  description = "How often every table is woken, in case an event was lost."
  type        = number
  default     = 60

  validation {
    condition     = var.catch_up_minutes >= 2 && var.catch_up_minutes <= 720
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
  description = "How long logs are kept."
  type        = number
  default     = 30
}

variable "lag_alarm_minutes" {
  description = "Alarm when a landing file has waited this long."
  type        = number
  default     = 30
}

variable "alarm_actions" {
  description = "What each alarm notifies, such as an SNS topic's ARN."
  type        = list(string)
  default     = []
}
