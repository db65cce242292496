"""The settings of each job, as frozen dataclasses that the plan fills in and the job reads.

A spec holds data and no behaviour. A job reruns when the JSON of its own spec changes, so this
package is left out of the hash of its code, and editing one job's spec reruns no other job.
"""
