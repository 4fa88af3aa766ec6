"""What finance asks: ROI by period, why the KPI moved, and whether past plans worked."""
