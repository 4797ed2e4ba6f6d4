locals {
  # These get DuckDB's layer, without which their programs do not load. scripts/package-aws checks the list.
  sql_functions = ["stage", "merge-file", "commit", "catalog", "trigger"]
  # These get the memory and the disk.
  row_functions = ["stage", "merge-file", "commit", "compact"]
  functions = toset(concat(
    local.row_functions, ["expire", "orphan-sweep", "trigger"], var.rest_catalog ? ["catalog"] : [],
  ))
  memory_mb   = { expire = 1769, orphan-sweep = 1769, trigger = 256, catalog = 1024 }
  max_seconds = 900

  variables = merge(
    { LAKEWRIGHT_DEPLOYMENT = var.name, LAKEWRIGHT_LAKE = local.urls.lake },
    var.kms_key_arn == null ? {} : { AWS_SSE_KMS_KEY_ID = var.kms_key_arn, AWS_SSE_BUCKET_KEY_ENABLED = "true" },
  )
  own_variables = {
    trigger = { LAKEWRIGHT_LANDING = local.urls.landing, LAKEWRIGHT_SYNC_MACHINE = local.machine_arns.sync }
    catalog = {
      LAKEWRIGHT_SIGNING_KEY_REF = local.signing_key
      LAKEWRIGHT_VENDING_ROLE    = local.vending_role
      LAKEWRIGHT_STATUS_PAGE     = tostring(var.status_page)
    }
  }
}

resource "aws_lambda_layer_version" "duckdb" {
  layer_name               = "${var.name}-duckdb"
  filename                 = "${var.packages}/duckdb.zip"
  source_code_hash         = filebase64sha256("${var.packages}/duckdb.zip")
  compatible_runtimes      = ["provided.al2023"]
  compatible_architectures = [var.architecture]
}

resource "aws_cloudwatch_log_group" "function" {
  #checkov:skip=CKV_AWS_158:Logs hold no row and no secret
  #checkov:skip=CKV_AWS_338:log_retention_days sets it
  for_each = local.functions

  name              = "/aws/lambda/${var.name}-${each.key}"
  retention_in_days = var.log_retention_days
  tags              = var.tags
}

resource "aws_lambda_function" "this" {
  #checkov:skip=CKV_AWS_50:The functions send no traces; each log line names its run
  #checkov:skip=CKV_AWS_115:reserved_concurrency sets it, and a new account has none to reserve
  #checkov:skip=CKV_AWS_117:They call only public APIs, and a NAT gateway bills while idle
  #checkov:skip=CKV_AWS_173:The variables hold no secret
  #checkov:skip=CKV_AWS_272:The packages are built by whoever deploys them
  for_each = local.functions

  function_name    = "${var.name}-${each.key}"
  role             = aws_iam_role.this[each.key].arn
  filename         = "${var.packages}/${each.key}.zip"
  source_code_hash = filebase64sha256("${var.packages}/${each.key}.zip")
  runtime          = "provided.al2023"
  handler          = "bootstrap"
  architectures    = [var.architecture]
  layers           = contains(local.sql_functions, each.key) ? [aws_lambda_layer_version.duckdb.arn] : []
  memory_size      = lookup(local.memory_mb, each.key, var.memory_mb)
  timeout          = each.key == "catalog" ? 60 : local.max_seconds
  tags             = var.tags

  reserved_concurrent_executions = lookup(var.reserved_concurrency, each.key, -1)

  ephemeral_storage {
    size = contains(local.row_functions, each.key) ? var.disk_mb : 512
  }

  environment {
    variables = merge(local.variables, lookup(local.own_variables, each.key, {}))
  }

  # No other function is called asynchronously.
  dynamic "dead_letter_config" {
    for_each = each.key == "trigger" ? [aws_sqs_queue.dead_letters.arn] : []
    content {
      target_arn = dead_letter_config.value
    }
  }

  depends_on = [aws_cloudwatch_log_group.function, aws_iam_role_policy.function]
}
