import annotation.models
import django.db.models.deletion
import time
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('studies', '0001_initial'),
    ]

    operations = [
        migrations.CreateModel(
            name='Annotator',
            fields=[
                ('rater', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, serialize=False, to='studies.rater')),
                ('personal_code', models.CharField(blank=True, max_length=32)),
                ('submission', models.CharField(blank=True, max_length=100)),
                ('status', models.CharField(blank=True, max_length=30)),
                ('quota', models.PositiveIntegerField(null=True)),
                ('on_sample', models.BooleanField(default=False)),
                ('consent_version', models.PositiveIntegerField(default=0)),
                ('phase', models.SmallIntegerField(choices=[(0, 'Instructions'), (1, 'Practice'), (2, 'Qualification'), (3, 'Work')], default=0)),
                ('ending', models.CharField(blank=True, choices=[('finished', 'Finished'), ('declined', 'Declined'), ('screened_out', 'Screened Out'), ('no_work', 'No Work')], max_length=12)),
                ('cursor', models.BigIntegerField(default=0)),
                ('answered', models.IntegerField(default=0)),
                ('step', models.IntegerField(default=0)),
                ('current', models.BigIntegerField(default=0)),
                ('previous', models.BigIntegerField(default=0)),
                ('last_browser', models.BigIntegerField(default=0)),
                ('joined', models.FloatField(default=time.time)),
                ('seen', models.FloatField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name='Invitation',
            fields=[
                ('study', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, serialize=False, to='studies.study')),
                ('code', models.CharField(default=annotation.models.new_code, max_length=32, unique=True)),
                ('revision', models.BigIntegerField(default=annotation.models.new_revision)),
                ('is_open', models.BooleanField(default=False)),
                ('per_item', models.PositiveSmallIntegerField(default=3)),
                ('quota', models.PositiveIntegerField(default=40)),
                ('sample_only', models.BooleanField(default=False)),
                ('entry', models.CharField(choices=[('open', 'Anyone with the link'), ('prolific', 'Prolific'), ('connect', 'CloudResearch Connect'), ('personal', 'Personal links only')], default='open', max_length=10)),
                ('id_parameter', models.CharField(blank=True, max_length=50)),
                ('signed', models.BooleanField(default=False)),
                ('consent', models.TextField(blank=True)),
                ('consent_version', models.PositiveIntegerField(default=0)),
                ('qualifying', models.PositiveSmallIntegerField(default=0)),
                ('pass_percent', models.PositiveSmallIntegerField(default=70)),
                ('checks', models.PositiveSmallIntegerField(null=True)),
                ('attention_checks', models.PositiveSmallIntegerField(null=True)),
                ('repeats', models.PositiveSmallIntegerField(null=True)),
                ('completed', models.CharField(blank=True, max_length=500)),
                ('screened_out', models.CharField(blank=True, max_length=500)),
                ('no_work', models.CharField(blank=True, max_length=500)),
                ('reward', models.FloatField(null=True)),
                ('hourly_pay', models.FloatField(default=12)),
                ('fee_percent', models.FloatField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name='ConsentText',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('version', models.PositiveIntegerField()),
                ('text', models.TextField()),
                ('study', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='consent_texts', to='studies.study')),
            ],
        ),
        migrations.CreateModel(
            name='Consent',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('given', models.DateTimeField(auto_now_add=True)),
                ('annotator', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='consents', to='annotation.annotator')),
                ('text', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to='annotation.consenttext')),
            ],
        ),
        migrations.AddField(
            model_name='annotator',
            name='invitation',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='annotators', to='annotation.invitation'),
        ),
        migrations.CreateModel(
            name='Seat',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('number', models.SmallIntegerField()),
                ('shown_first', models.SmallIntegerField(choices=[(0, ''), (1, 'a'), (2, 'b')])),
                ('state', models.SmallIntegerField(choices=[(0, 'Open'), (1, 'Held'), (2, 'Filled')], default=0)),
                ('lease_ends', models.FloatField(default=0)),
                ('annotator', models.ForeignKey(db_index=False, null=True, on_delete=django.db.models.deletion.RESTRICT, to='annotation.annotator')),
                ('item', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='seats', to='studies.item')),
                ('study', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='seats', to='studies.study')),
            ],
        ),
        migrations.CreateModel(
            name='Turn',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('kind', models.SmallIntegerField(choices=[(0, 'Ordinary'), (1, 'Practice'), (2, 'Qualification'), (3, 'Check'), (4, 'Repeat'), (5, 'Attention'), (6, 'Sample')], default=0)),
                ('shown_first', models.SmallIntegerField(choices=[(0, ''), (1, 'a'), (2, 'b')])),
                ('outcome', models.SmallIntegerField(choices=[(0, 'Open'), (1, 'Answered'), (2, 'Skipped'), (3, 'Flagged')], default=0)),
                ('started', models.FloatField()),
                ('finished', models.FloatField(null=True)),
                ('seconds', models.FloatField(null=True)),
                ('form', models.TextField(blank=True)),
                ('browser', models.BigIntegerField(default=0)),
                ('reason', models.TextField(blank=True)),
                ('known', models.SmallIntegerField(default=0)),
                ('matched', models.SmallIntegerField(default=0)),
                ('annotator', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='turns', to='annotation.annotator')),
                ('item', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='studies.item')),
            ],
        ),
        migrations.AddConstraint(
            model_name='consenttext',
            constraint=models.UniqueConstraint(fields=('study', 'version'), name='consent_version'),
        ),
        migrations.AddIndex(
            model_name='seat',
            index=models.Index(fields=['study', 'state', 'id'], name='seat_queue'),
        ),
        migrations.AddConstraint(
            model_name='seat',
            constraint=models.UniqueConstraint(fields=('item', 'number'), name='seat_number'),
        ),
        migrations.AddConstraint(
            model_name='seat',
            constraint=models.UniqueConstraint(condition=models.Q(('annotator__isnull', False)), fields=('annotator', 'item'), name='seat_once'),
        ),
        migrations.AddConstraint(
            model_name='turn',
            constraint=models.UniqueConstraint(fields=('annotator', 'item', 'kind'), name='turn_once'),
        ),
    ]
