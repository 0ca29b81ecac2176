suppressMessages(library(batchtools))
options(batchtools.verbose = FALSE, batchtools.progress = FALSE)
writeLines(c(
  "#PBS -N <%= job.name %>", "#PBS -o <%= log.file %>", "#PBS -j oe", "#PBS -l nodes=1:ppn=1,walltime=300",
  "<%= if (array.jobs) sprintf('#PBS -t 1-%i', nrow(jobs)) %>",
  "Rscript -e 'batchtools::doJobCollection(\"<%= uri %>\")'"
), "torque.tmpl")
registry <- makeRegistry("registry", conf.file = NA)
registry$cluster.functions <- makeClusterFunctionsTORQUE("torque.tmpl", fs.latency = 10)
ids <- batchMap(function(n) if (n == 3) stop("three") else if (n == 4) Sys.sleep(300) else n^2, 1:4)
submitJobs(data.frame(job.id = 1:2, chunk = 1), resources = list(chunks.as.arrayjobs = TRUE))
submitJobs(3:4)
cat(waitForJobs(1:2, sleep = 0.5), waitForJobs(3, sleep = 0.5), unlist(reduceResultsList(1:2)), fill = TRUE)
cat(findErrors()$job.id, findOnSystem(4)$job.id, killJobs(4)$killed, length(getLog(2)) > 0, fill = TRUE)
