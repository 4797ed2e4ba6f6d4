# What each role may do.

mock_provider "aws" {
  mock_data "aws_partition" { defaults = { partition = "aws-us-gov" } }
  mock_data "aws_region" { defaults = { region = "us-gov-west-1" } }
  mock_data "aws_caller_identity" { defaults = { account_id = "123456789012" } }
  mock_resource "aws_iam_role" { defaults = { arn = "arn:aws-us-gov:iam::123456789012:role/mock" } }
  mock_resource "aws_sqs_queue" { defaults = { arn = "arn:aws-us-gov:sqs:us-gov-west-1:123456789012:mock" } }
  mock_resource "aws_lambda_function" {
    defaults = { arn = "arn:aws-us-gov:lambda:us-gov-west-1:123456789012:function:mock" }
  }
  mock_resource "aws_lambda_layer_version" {
    defaults = { arn = "arn:aws-us-gov:lambda:us-gov-west-1:123456789012:layer:mock:1" }
  }
  mock_resource "aws_sfn_state_machine" {
    defaults = { arn = "arn:aws-us-gov:states:us-gov-west-1:123456789012:stateMachine:mock" }
  }
}

override_resource {
  target = aws_iam_role.this["stage"]
  values = { arn = "arn:aws-us-gov:iam::123456789012:role/stage" }
}

override_resource {
  target = aws_iam_role.this["commit"]
  values = { arn = "arn:aws-us-gov:iam::123456789012:role/commit" }
}

override_resource {
  target = aws_iam_role.this["compact"]
  values = { arn = "arn:aws-us-gov:iam::123456789012:role/compact" }
}

override_resource {
  target = aws_iam_role.this["expire"]
  values = { arn = "arn:aws-us-gov:iam::123456789012:role/expire" }
}

override_resource {
  target = aws_iam_role.this["orphan-sweep"]
  values = { arn = "arn:aws-us-gov:iam::123456789012:role/orphan-sweep" }
}

override_resource {
  target = aws_iam_role.this["catalog"]
  values = { arn = "arn:aws-us-gov:iam::123456789012:role/catalog" }
}

override_resource {
  target = aws_iam_role.vending
  values = { arn = "arn:aws-us-gov:iam::123456789012:role/vending" }
}

variables {
  lake_bucket    = "acme"
  lake_prefix    = "lake"
  landing_bucket = "drop"
  landing_prefix = "in"
}

run "an_encrypted_glue_catalog" {
  variables {
    glue = { kms_key_arn = "arn:aws-us-gov:kms:us-gov-west-1:123456789012:key/glue" }
  }

  assert {
    error_message = "The roles that publish, and no others, need three actions on Glue's key."
    condition = toset(flatten([
      for name, role in aws_iam_role_policy.function : [
        for it in jsondecode(role.policy).Statement : formatlist("${name} %s", it.Action)
        if contains(it.Resource, var.glue.kms_key_arn)
      ]
      ])) == toset([
      for pair in setproduct(
        ["stage", "commit", "compact", "expire", "orphan-sweep"], ["kms:Decrypt", "kms:Encrypt", "kms:GenerateDataKey"],
      ) : join(" ", pair)
    ])
  }

  assert {
    error_message = "lake.toml has no setting for Glue's key."
    condition     = keys(jsondecode(aws_lambda_invocation.configure.input).configuration.catalogs.glue) == ["prefix", "region"]
  }

  assert {
    error_message = "Lake Formation's grants would miss a role that writes to Glue, or reach one that does not."
    condition = length(output.publisher_role_arns) == 5 && toset(output.publisher_role_arns) == toset([
      for name, role in aws_iam_role_policy.function : output.role_arns[name] if strcontains(role.policy, "glue:UpdateTable")
    ])
  }
}

run "landing_files_stay_by_default" {
  assert {
    error_message = "Only stage and merge-file may reach landing files, and only to read them."
    condition = toset(flatten([
      for name, role in aws_iam_role_policy.function : [
        for it in jsondecode(role.policy).Statement : formatlist("${name} %s", it.Action)
        if strcontains(join(" ", it.Resource), ":::drop/")
      ]
    ])) == toset(["stage s3:GetObject", "merge-file s3:GetObject"])
  }

  assert {
    error_message = "A null must reach the trigger, so that it removes an earlier landing retention."
    condition     = jsondecode(aws_lambda_invocation.configure.input).configuration.landing_retention == null
  }

  assert {
    error_message = "merge-file may write work files, leases, data files and the change feed, and delete nothing."
    condition = toset(flatten([
      for it in jsondecode(aws_iam_role_policy.function["merge-file"].policy).Statement :
      it.Resource if contains(it.Action, "s3:PutObject")
      ])) == toset(formatlist("arn:aws-us-gov:s3:::acme/lake/%s", [
      "_lakewright/work/*", "_lakewright/leases/*", "*/data/*", "*/_change_data/*",
    ])) && !strcontains(aws_iam_role_policy.function["merge-file"].policy, "s3:DeleteObject")
  }

  assert {
    error_message = "Creating the trigger would no longer wait for IAM to spread the policy that the first invocation needs."
    condition = (
      aws_lambda_function.this["trigger"].dead_letter_config[0].target_arn == aws_sqs_queue.dead_letters.arn &&
      strcontains(aws_iam_role_policy.function["trigger"].policy, "sqs:SendMessage") &&
      strcontains(aws_iam_role_policy.function["trigger"].policy, "acme/lake/_lakewright/lake.toml")
    )
  }
}

run "landing_retention" {
  variables {
    landing_retention = "30d"
  }

  assert {
    error_message = "The landing retention does not reach lake.toml."
    condition     = jsondecode(aws_lambda_invocation.configure.input).configuration.landing_retention == "30d"
  }

  assert {
    error_message = "Only expire may delete landing files, and only in the zone's folder."
    condition = toset(flatten([
      for name, role in aws_iam_role_policy.function : [
        for it in jsondecode(role.policy).Statement : formatlist("${name} %s", it.Action)
        if contains(it.Resource, "arn:aws-us-gov:s3:::drop/in/*")
      ]
    ])) == toset(["stage s3:GetObject", "merge-file s3:GetObject", "expire s3:GetObject", "expire s3:DeleteObject"])
  }

  assert {
    error_message = "A step's grants on objects differ from object_grants.json, which the Rust tests trust."
    condition = alltrue(flatten([
      for name, folders in jsondecode(file("object_grants.json")) : [
        for action, right in {
          "s3:GetObject" = "read", "s3:PutObject" = "write", "s3:AbortMultipartUpload" = "write", "s3:DeleteObject" = "delete"
          } : toset(flatten([
            for it in jsondecode(aws_iam_role_policy.function[name].policy).Statement : it.Resource if contains(it.Action, action)
            ])) == toset(flatten([
            for use, folder in { lake = "acme/lake", landing = "drop/in" } :
            [for pattern in folders[use][right] : "arn:aws-us-gov:s3:::${folder}/${pattern}"]
        ]))
      ]
    ]))
  }
}

run "doctor_runs_as_stage" {
  assert {
    error_message = "Stage lacks a right that doctor needs."
    condition = alltrue([
      for action, resource in {
        "s3:GetLifecycleConfiguration" = "arn:aws-us-gov:s3:::acme"
        "s3:GetBucketNotification"     = "arn:aws-us-gov:s3:::drop"
        "s3:DeleteObject"              = "arn:aws-us-gov:s3:::acme/lake/_lakewright/*"
        "sts:AssumeRole"               = "arn:aws-us-gov:iam::123456789012:role/vending"
        } : anytrue([
          for it in jsondecode(aws_iam_role_policy.function["stage"].policy).Statement :
          contains(it.Action, action) && contains(it.Resource, resource)
      ])
    ])
  }

  assert {
    error_message = "The vending role must trust the catalog and stage, and no other role."
    condition = (
      toset(jsondecode(aws_iam_role.vending[0].assume_role_policy).Statement[0].Principal.AWS) ==
      toset(formatlist("arn:aws-us-gov:iam::123456789012:role/%s", ["catalog", "stage"]))
    )
  }

  assert {
    error_message = "The command does not ask this deployment's stage function for doctor."
    condition = can(regex(
      "^aws lambda invoke --region us-gov-west-1 --function-name lakewright-stage .* --payload '{\"action\":\"doctor\"}' ",
      output.doctor_command,
    ))
  }
}

run "the_catalog_reads_the_landing_zone_only_for_the_status_page" {
  variables {
    status_page = true
  }

  assert {
    error_message = "The status page cannot find what blocks a table."
    condition     = strcontains(aws_iam_role_policy.function["catalog"].policy, ":s3:::drop/in/*")
  }

  assert {
    error_message = "The function is not told to serve the page."
    condition     = aws_lambda_function.this["catalog"].environment[0].variables.LAKEWRIGHT_STATUS_PAGE == "true"
  }
}
