# make package && cd conf && databricks bundle deploy
# The first run has no baseline: databricks bundle run nightly_cluster_quality --params new_baseline=true
bundle:
  name: spark-clustereval

sync:
  paths: [., ../dist]

resources:
  jobs:
    nightly_cluster_quality:
      name: Nightly cluster quality
      schedule:
        quartz_cron_expression: 0 0 3 * * ?
        timezone_id: UTC
      parameters:
        - name: new_baseline
          default: "false"
      environments:
        - environment_key: default
          spec:
            # Spark ML, which the sweep job fits with, needs version 4 or later.
            environment_version: "4"
            dependencies: [../dist/*.whl]
      tasks:
        - task_key: evaluate
          environment_key: default
          max_retries: 0
          # Serverless compute would otherwise retry a run that failed a gate.
          disable_auto_optimization: true
          python_wheel_task:
            package_name: spark_clustereval
            entry_point: spark-clustereval
            parameters:
              - evaluate
              - --input-table=main.products.clusters
              - --cluster-col=cluster_id
              - --label-col=category
              - --output-schema=main.cluster_quality
              - --run-id={{job.run_id}}
              - --new-baseline={{job.parameters.new_baseline}}
              - --gates=bcubed_f1_adjusted >= 0.7, bcubed_f1_adjusted drop <= 0.02
