# A grant with no resource is left out.

locals {
  lake      = local.folder_arns.lake
  lake_keys = var.kms_key_arn == null ? [] : [var.kms_key_arn]

  # What each step may do to objects, by patterns relative to the lake's or the landing zone's folder.
  # The Rust tests hold every storage call of a step against the same file.
  object_patterns = jsondecode(file("${path.module}/object_grants.json"))
  object_actions = {
    read   = ["s3:GetObject"]
    write  = ["s3:PutObject", "s3:AbortMultipartUpload"]
    delete = ["s3:DeleteObject"]
  }
  object_grants = {
    for name, folders in local.object_patterns : name => flatten([
      for use, rights in folders : [
        for right, patterns in rights : {
          Action   = local.object_actions[right]
          Resource = [for pattern in patterns : "${local.folder_arns[use]}${pattern}"]
        }
      ] if !(name == "expire" && use == "landing" && var.landing_retention == null)
    ])
  }

  # Without ListBucket on the whole bucket, S3 answers 403 for an object that does not exist.
  open_lake = [
    { Action = ["s3:ListBucket"], Resource = [local.bucket_arns.lake] },
    { Action = ["kms:Decrypt"], Resource = local.lake_keys },
  ]
  read_lake    = concat(local.open_lake, [{ Action = ["s3:GetObject"], Resource = ["${local.lake}*"] }])
  encrypt      = [{ Action = ["kms:GenerateDataKey"], Resource = local.lake_keys }]
  list_landing = [{ Action = ["s3:ListBucket"], Resource = [local.bucket_arns.landing] }]

  glue_prefix = try(var.glue.prefix, "")
  glue_keys   = try(var.glue.kms_key_arn, null) == null ? [] : [var.glue.kms_key_arn]
  glue_arns = var.glue == null ? [] : [
    for resource in ["catalog", "database/${local.glue_prefix}*", "table/${local.glue_prefix}*/*"] :
    format(local.arn, "glue", resource)
  ]

  # Whoever commits also publishes, and may have to finish publishing a drop.
  publishers = ["stage", "commit", "compact", "expire", "orphan-sweep"]
  commit = concat(local.open_lake, local.encrypt, [
    {
      Action   = ["glue:GetTable", "glue:CreateTable", "glue:UpdateTable", "glue:CreateDatabase"]
      Resource = local.glue_arns
    },
    { Action = ["glue:DeleteTable", "glue:GetTables", "glue:GetDatabase"], Resource = local.glue_arns },
    {
      Action = ["glue:DeleteDatabase"]
      Resource = concat(local.glue_arns, var.glue == null ? [] : [
        format(local.arn, "glue", "userDefinedFunction/${local.glue_prefix}*/*"),
      ])
    },
    { Action = ["kms:Decrypt", "kms:Encrypt", "kms:GenerateDataKey"], Resource = local.glue_keys },
    { Action = ["secretsmanager:GetSecretValue"], Resource = var.unity == null ? [] : [var.unity.secret] },
    { Action = ["kms:Decrypt"], Resource = var.decrypt_key_arns },
  ])

  # Stage reads a small batch. The tasks of a large load each read a piece.
  open_landing = concat(local.list_landing, [{ Action = ["secretsmanager:GetSecretValue"], Resource = var.secret_arns }])

  vend = [{ Action = ["sts:AssumeRole"], Resource = aws_iam_role.vending[*].arn }]
  doctor = concat(local.vend, [
    { Action = ["s3:GetLifecycleConfiguration"], Resource = [local.bucket_arns.lake] },
    { Action = ["s3:GetBucketNotification"], Resource = [local.bucket_arns.landing] },
  ])

  # The status page finds what blocks a table as `status` does.
  watch = [
    for grant in concat(local.open_landing, [
      { Action = ["s3:GetObject"], Resource = ["${local.folder_arns.landing}*"] },
      { Action = ["glue:GetTable"], Resource = local.glue_arns },
      { Action = ["kms:Decrypt"], Resource = concat(local.glue_keys, var.decrypt_key_arns) },
      { Action = ["secretsmanager:GetSecretValue"], Resource = var.unity == null ? [] : [var.unity.secret] },
    ]) : grant if var.status_page
  ]

  grants = {
    stage = concat(local.commit, local.open_landing, local.doctor)
    merge-file = concat(local.open_lake, local.encrypt, local.open_landing, [
      { Action = ["kms:Decrypt"], Resource = var.decrypt_key_arns },
    ])
    commit  = local.commit
    compact = local.commit
    expire  = concat(local.commit, local.list_landing)
    orphan-sweep = concat(local.commit, local.list_landing, [
      { Action = ["s3:ListBucketMultipartUploads"], Resource = [local.bucket_arns.lake] },
    ])
    trigger = concat(local.read_lake, local.encrypt, local.list_landing, [
      { Action = ["s3:PutObject"], Resource = ["${local.lake}_lakewright/lake.toml"] },
      { Action = ["states:StartExecution"], Resource = [local.machine_arns.sync] },
      {
        Action   = ["sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes"]
        Resource = [aws_sqs_queue.events.arn]
      },
      { Action = ["sqs:SendMessage"], Resource = [aws_sqs_queue.dead_letters.arn] },
    ])
    catalog = concat(local.read_lake, local.vend, local.watch, [
      { Action = ["secretsmanager:GetSecretValue"], Resource = aws_secretsmanager_secret.signing_key[*].arn },
    ])
  }

  # The service that assumes each role.
  services = merge(
    { for name in local.functions : name => "lambda" },
    { for name in keys(local.machines) : "${name}-machine" => "states" },
    { scheduler = "scheduler" },
  )
}

resource "aws_iam_role" "this" {
  for_each = local.services

  name = "${var.name}-${local.region}-${each.key}"
  tags = var.tags

  assume_role_policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Action    = "sts:AssumeRole"
      Principal = { Service = "${each.value}.amazonaws.com" }
      Condition = { StringEqualsIfExists = { "aws:SourceAccount" = local.account } }
    }]
  })
}

resource "aws_iam_role_policy" "function" {
  for_each = local.functions

  name = "run"
  role = aws_iam_role.this[each.key].id
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [
      for grant in concat(lookup(local.object_grants, each.key, []), local.grants[each.key], [{
        Action   = ["logs:CreateLogStream", "logs:PutLogEvents"]
        Resource = ["${aws_cloudwatch_log_group.function[each.key].arn}:*"]
      }]) : merge(grant, { Effect = "Allow" }) if length(grant.Resource) > 0
    ]
  })
}

# A distributed Map starts executions of its own machine, and watches them.
resource "aws_iam_role_policy" "machine" {
  for_each = local.machines

  name = "run"
  role = aws_iam_role.this["${each.key}-machine"].id
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [
      {
        Effect   = "Allow"
        Action   = ["lambda:InvokeFunction"]
        Resource = [for name in each.value : aws_lambda_function.this[name].arn]
      },
      {
        Effect   = "Allow"
        Action   = ["states:StartExecution"]
        Resource = distinct([local.machine_arns[each.key], local.machine_arns.sync])
      },
      {
        Effect   = "Allow"
        Action   = ["states:DescribeExecution", "states:StopExecution"]
        Resource = [for end in [":*", "/*"] : format(local.arn, "states", "execution:${var.name}-${each.key}${end}")]
      },
    ]
  })
}

resource "aws_iam_role_policy" "scheduler" {
  name = "run"
  role = aws_iam_role.this["scheduler"].id
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [
      { Effect = "Allow", Action = ["lambda:InvokeFunction"], Resource = [aws_lambda_function.this["trigger"].arn] },
      { Effect = "Allow", Action = ["states:StartExecution"], Resource = [local.machine_arns.daily, local.machine_arns.sweep] },
      { Effect = "Allow", Action = ["sqs:SendMessage"], Resource = [aws_sqs_queue.dead_letters.arn] },
    ]
  })
}
